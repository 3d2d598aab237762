"""Fit the textbook classifier on the words of subject and body."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from spamd.classify.counts import Counts
from spamd.classify.examples import Examples, Extract
from spamd.classify.model import Model, Sample, Summary
from spamd.classify.odds import log_odds_of
from spamd.classify.recipe import Recipe
from spamd.classify.sums import distinct
from spamd.classify.table import SLOTS
from spamd.classify.words import word_slots, words_of

MAX_WEIGHT = 15.0
"""Without smoothing, a word seen in one class only would be certain proof."""


def extract(sample: Sample, recipe: Recipe) -> Extract:
    slots = word_slots(words_of(sample.mail, recipe), range(SLOTS))
    return Extract.of(
        sample, [], bytes(distinct(slots) if recipe.counting == "presence" else slots)
    )


def fit(examples: Examples, recipe: Recipe, on_progress: Callable[[float], None]) -> Model:
    counts = Counts(examples)
    messages = counts.messages
    on_progress(sum(messages.values()))

    known = (counts.weighed[True] + counts.weighed[False]).nonzero()[0]
    known = known[counts.slots[known].argsort()]  # so that the samples' order changes no sum
    in_spam, in_ham = (
        likelihoods(counts.weighed[is_spam][known], counts.weights[is_spam], recipe)
        for is_spam in (True, False)
    )
    weights = np.zeros(len(counts.slots))
    with np.errstate(divide="ignore"):
        weights[known] = np.log(in_spam / in_ham).clip(-MAX_WEIGHT, MAX_WEIGHT)

    learnt = messages[True] / (messages[True] + messages[False])
    prior = log_odds_of(learnt if recipe.prior == "learnt" else recipe.prior)
    return Model(Summary(recipe, messages[True], messages[False], prior), counts.table(weights))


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
