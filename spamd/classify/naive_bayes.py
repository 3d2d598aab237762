"""The textbook classifier on the words of subject and body."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from spamd.classify.examples import Examples, Extract
from spamd.classify.model import Model, Sample, Summary
from spamd.classify.odds import log_odds_of
from spamd.classify.recipe import Recipe
from spamd.classify.table import GROUPS, SLOTS, Slots
from spamd.classify.words import slots_of_words, word_slots, words_of
from spamd.mail.message import Mail

MAX_WEIGHT = 15.0
"""Without smoothing, a word seen in one class only would be certain proof."""


def extract(samples: Iterable[Sample], recipe: Recipe) -> Iterator[Extract]:
    for sample in samples:
        yield Extract.of(sample, [0] * len(GROUPS), _slots(sample.mail, recipe))


def fit(examples: Examples, recipe: Recipe, on_progress: Callable[[float], None]) -> Model:
    counts = examples.count()
    table, messages = counts.table, counts.messages
    on_progress(sum(messages.values()))

    known = (table.spam | table.ham).nonzero()[0].astype(np.uint32)
    numbers = examples.numbering.numbers(known)
    in_spam, in_ham = (
        likelihoods(counts.weighed[is_spam][numbers], counts.weights[is_spam], recipe)
        for is_spam in (True, False)
    )
    with np.errstate(divide="ignore"):
        table.weights[known] = np.log(in_spam / in_ham).clip(-MAX_WEIGHT, MAX_WEIGHT)

    learnt = messages[True] / (messages[True] + messages[False])
    prior = log_odds_of(learnt if recipe.prior == "learnt" else recipe.prior)
    return Model(Summary(recipe, messages[True], messages[False], prior), table)


def likelihoods(
    counts: NDArray[np.float32], messages: float, recipe: Recipe
) -> NDArray[np.float64]:
    """P(word | class) for each known word, from its count in that class."""
    if recipe.counting == "presence":
        total, outcomes = messages, 2  # a message has the word or lacks it
    else:
        total, outcomes = float(counts.sum(dtype=np.float64)), len(counts)
    return (counts.astype(np.float64) + recipe.smoothing) / (
        total + recipe.smoothing * outcomes or 1
    )


def evidence(model: Model, mail: Mail) -> float:
    """What the words add to the prior log-odds. Unknown words are skipped."""
    return float(model.table.weights[_counted(model, mail)].sum(dtype=np.float64))


def evidence_by_word(model: Model, mail: Mail) -> Iterator[tuple[str, int, float, int]]:
    """Each word with its slot, what it adds, and how often it occurs."""
    words = Counter(words_of(mail, model.summary.recipe))
    times = Counter(_counted(model, mail).tolist())
    slots = slots_of_words(list(words), range(SLOTS)).tolist()
    for (word, count), slot in zip(words.items(), slots, strict=True):
        yield word, slot, float(model.table.weights[slot]) * times.pop(slot, 0), count


def _counted(model: Model, mail: Mail) -> Slots:
    table, recipe = model.table, model.summary.recipe
    slots = _slots(mail, recipe)
    if recipe.combining == "product":
        return slots
    known: Slots = slots[(table.spam[slots] | table.ham[slots]) > 0]
    return known[np.argsort(table.weights[known])[-1:]]


def _slots(mail: Mail, recipe: Recipe) -> Slots:
    return word_slots(mail, recipe, range(SLOTS), repeats=recipe.counting == "multinomial")
