"""Fit the default classifier: Naive Bayes counts, corrected by logistic regression."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from spamd.classify.batches import batches
from spamd.classify.examples import Counts, Example, Examples
from spamd.classify.features import group_scales, weighted_features
from spamd.classify.model import Model, Sample, Summary
from spamd.classify.odds import probability_of
from spamd.classify.recipe import Recipe
from spamd.classify.table import WORDS
from spamd.classify.words import word_slots

ORDERS = 4
"""One pass each. Further passes would learn wrong labels by heart, and a single order leaves the
score of a new kind of mail to chance."""
_BAYES_SHARE = 0.05
"""The weights start at this share of the counts' log ratios. Features overlap heavily, so the
whole ratio would count the same evidence many times."""
_LEARNING_RATE = 0.65
_FIRST_SQUARES = 1e-6  # AdaGrad's starting sum; a larger one holds back the many small text values
_NEGLIGIBLE_ERROR = 1e-4


def extract(samples: Iterable[Sample], recipe: Recipe, examples: Examples) -> None:
    for batch in batches(samples, lambda sample: len(sample.mail.text)):
        features = weighted_features([sample.mail for sample in batch], recipe)
        for sample, own in zip(batch, features.each(), strict=True):
            words = word_slots(sample.mail, recipe, WORDS, repeats=False)
            examples.add(sample, own.sizes.tolist(), np.concatenate((own.slots, words)))


def fit(examples: Examples, recipe: Recipe, on_progress: Callable[[float], None]) -> Model:
    counts = examples.count()
    table, messages = counts.table, counts.messages
    start = _bayes_weights(counts)
    # Both classes weigh the same in all, so the prior is even odds whatever the folders' sizes.
    half = sum(messages.values()) / 2
    importance = {is_spam: half / weight for is_spam, weight in counts.weights.items()}
    for order in range(ORDERS):
        weights = _corrected(start, examples.shuffled(order), importance, on_progress)
        table.weights[: WORDS.start] += weights / ORDERS
    return Model(Summary(recipe, messages[True], messages[False], prior_log_odds=0.0), table)


def _bayes_weights(counts: Counts) -> NDArray[np.float32]:
    known = (counts.table.spam | counts.table.ham)[: WORDS.start].nonzero()
    # Smooth the rates, not the counts, or every rare feature would speak for the smaller class.
    smoothing = 2 / sum(counts.messages.values())
    in_spam, in_ham = (
        counts.weighed[is_spam][known] / counts.weights[is_spam] + smoothing
        for is_spam in (True, False)
    )
    weights = np.zeros(WORDS.start, np.float32)
    weights[known] = _BAYES_SHARE * np.log(in_spam / in_ham)
    return weights


def _corrected(
    start: NDArray[np.float32],
    examples: Iterable[Example],
    importance: dict[bool, float],
    on_progress: Callable[[float], None],
) -> NDArray[np.float32]:
    """One pass of AdaGrad."""
    # A slot's weight and its sum of squares share one number, so that one access brings both.
    state = np.empty(len(start), np.complex64)
    state.real, state.imag = start, _FIRST_SQUARES
    for example in examples:
        on_progress(1 / ORDERS)
        slots = example.slots[: sum(example.sizes)].astype(np.intp)
        values = group_scales(np.array(example.sizes)).astype(np.float32).repeat(example.sizes)
        own = state.take(slots)
        error = _error(float(own.real @ values), example)
        error *= importance[example.is_spam] * example.weight
        if abs(error) > _NEGLIGIBLE_ERROR:
            values *= error
            squares = own.imag + values * values
            # AdaGrad gives a rare feature a full step for any error, so the weight counts here too.
            own.real += (_LEARNING_RATE * example.weight) * values / np.sqrt(squares)
            own.imag = squares
            state[slots] = own
    return state.real


def _error(log_odds: float, example: Example) -> float:
    """The slope of the label's log-likelihood, where any label may be wrong."""
    sign = 1 if example.is_spam else -1
    agreement = probability_of(sign * log_odds)
    trusted = (1 - 2 * example.doubt) * agreement
    return sign * (1 - agreement) * trusted / (example.doubt + trusted)
