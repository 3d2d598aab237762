"""Score a message with a model, in the way that the model's own recipe says."""

from spamd.classify.features import features_of, weigh
from spamd.classify.model import Model
from spamd.classify.table import SLOTS
from spamd.classify.words import word_slots, words_of
from spamd.mail.message import Mail


def log_odds(model: Model, mail: Mail) -> float:
    """Of spam."""
    summary, weights = model.summary, model.table.weights
    if summary.recipe.classifier == "naive-bayes":
        return summary.prior_log_odds + sum([weights[each] for each in counted_words(model, mail)])
    features = features_of(mail, summary.recipe)
    return model.scale.highest(weigh(features.groups, features.text_slots, weights).sums)[0]


def counted_words(model: Model, mail: Mail) -> list[int]:
    """The slots whose weights `naive-bayes` adds to the prior. An unknown word's weight is 0."""
    table, recipe = model.table, model.summary.recipe
    slots = word_slots(words_of(mail, recipe), range(SLOTS)).tolist()
    if recipe.combining == "strongest-word":
        known = [slot for slot in slots if table.spam[slot] or table.ham[slot]]
        return [max(known, key=table.weights.__getitem__)] if known else []
    return slots if recipe.counting == "multinomial" else list(dict.fromkeys(slots))
