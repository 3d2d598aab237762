"""A trained model, and the samples that one is made from."""

from dataclasses import dataclass

from msgspec import Struct

from spamd.classify.readings import Scale, scale_of_features_3
from spamd.classify.recipe import Recipe
from spamd.classify.sums import add_at
from spamd.classify.table import Floats, Integers, Table
from spamd.mail.message import Mail

USUAL_DOUBT = 0.05


@dataclass(frozen=True, slots=True)
class Sample:
    is_spam: bool
    mail: Mail
    weight: float = 1.0
    """How much its label counts, above 0 and up to 1."""
    doubt: float = USUAL_DOUBT
    """The chance that the label is wrong. If it contradicts all others, it then pulls little."""
    number: int = 0
    """The caller's, for leaving it out of a fit."""


class Summary(Struct, frozen=True, forbid_unknown_fields=True):
    """All of a model but its table."""

    recipe: Recipe
    spam_samples: int
    ham_samples: int
    prior_log_odds: float
    """Of a message with no known feature."""
    scale: Scale | None = None
    """None for `naive-bayes`, and in a model of feature version 3."""


@dataclass(frozen=True, slots=True)
class Model:
    summary: Summary
    table: Table
    id: str = ""
    """The start of its checksum. Empty until the model has been written."""
    fitted_id: str = ""
    """The id that it has without its corrections."""
    corrections: int = 0
    """How many messages it has learnt since it was fitted."""

    @property
    def scale(self) -> Scale:
        return self.summary.scale or scale_of_features_3(self.summary.prior_log_odds)


@dataclass(frozen=True, slots=True)
class Corrections:
    """Changes to the weights of one fitted model."""

    fitted_id: str
    lessons: int
    slots: Integers
    changes: Floats

    def apply(self, weights: Floats) -> None:
        add_at(weights, self.slots, self.changes)
