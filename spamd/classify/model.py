"""A trained model, and the samples that one is made from."""

from dataclasses import dataclass

from msgspec import Struct

from spamd.classify.recipe import Recipe
from spamd.classify.table import Table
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


@dataclass(frozen=True, slots=True)
class Model:
    summary: Summary
    table: Table
    id: str = ""
    """The start of the file's checksum. Empty until the model has been written."""
