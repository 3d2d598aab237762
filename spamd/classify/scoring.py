"""Score a message with a model, in the way that the model's own recipe says."""

from msgspec import Struct

from spamd.classify.features import Features, Weighed, features_of, weigh
from spamd.classify.model import Model
from spamd.classify.readings import Reading
from spamd.classify.table import SLOTS
from spamd.classify.words import word_slots, words_of
from spamd.mail.message import Mail


class Score(Struct, frozen=True, gc=False):
    log_odds: float
    """Of spam."""
    mail: Mail
    workings: tuple[Features, Weighed, Reading] | None = None
    """Those of `weighted`, from which it can be explained."""


def score_of(model: Model, mail: Mail) -> Score:
    summary, weights = model.summary, model.table.weights
    if summary.recipe.classifier == "naive-bayes":
        evidence = sum([weights[each] for each in counted_words(model, mail)])
        return Score(summary.prior_log_odds + evidence, mail)
    features = features_of(mail, summary.recipe)
    weighed = weigh(features.groups, features.text_slots, weights)
    highest, reading = model.scale.highest(weighed.sums)
    return Score(highest, mail, (features, weighed, reading))


def log_odds(model: Model, mail: Mail) -> float:
    return score_of(model, mail).log_odds


def counted_words(model: Model, mail: Mail) -> list[int]:
    """The slots whose weights `naive-bayes` adds to the prior. An unknown word's weight is 0."""
    table, recipe = model.table, model.summary.recipe
    slots = word_slots(words_of(mail, recipe), range(SLOTS)).tolist()
    if recipe.combining == "strongest-word":
        known = [slot for slot in slots if table.spam[slot] or table.ham[slot]]
        return [max(known, key=table.weights.__getitem__)] if known else []
    return slots if recipe.counting == "multinomial" else list(dict.fromkeys(slots))
