"""Fit the default classifier: Naive Bayes counts, corrected by logistic regression."""

from collections.abc import Callable, Iterable

import numpy as np

from spamd.classify.batches import batches
from spamd.classify.examples import Counts, Examples
from spamd.classify.features import Features, weighted_features
from spamd.classify.model import Model, Sample, Summary
from spamd.classify.odds import probability_of
from spamd.classify.recipe import Recipe
from spamd.classify.table import WORDS, distinct
from spamd.classify.words import word_slots

PASSES = 3
_BAYES_SHARE = 0.05
"""The weights start at this share of the counts' log ratios. Features overlap heavily, so the
whole ratio would count the same evidence many times."""
_LEARNING_RATE = 0.3
_FIRST_SQUARES = 1e-7  # AdaGrad's starting sum; a larger one holds back the many small text values
_WRONG_LABELS = 0.05
"""The share of labels assumed wrong. A sample that contradicts all the rest then pulls little."""
_NEGLIGIBLE_ERROR = 1e-4


def extract(samples: Iterable[Sample], recipe: Recipe, examples: Examples) -> None:
    for batch in batches(samples, lambda sample: len(sample.mail.text)):
        features = weighted_features([sample.mail for sample in batch], recipe)
        for sample, own in zip(batch, features.each(), strict=True):
            words = distinct(word_slots(sample.mail, recipe, WORDS))
            examples.add(sample, own.sizes.tolist(), np.concatenate((own.slots, words)))


def fit(examples: Examples, recipe: Recipe, on_progress: Callable[[float], None]) -> Model:
    counts = examples.count()
    table, messages = counts.table, counts.messages
    _start_from(counts)
    squares = np.full(WORDS.start, _FIRST_SQUARES, np.float32)
    # Both classes weigh the same in all, so the prior is even odds whatever the folders' sizes.
    half = sum(messages.values()) / 2
    importance = {is_spam: half / weight for is_spam, weight in counts.weights.items()}
    for _ in range(PASSES):
        for example in examples:
            on_progress(1 / PASSES)
            own = Features(example.slots[: sum(example.sizes)], np.array(example.sizes))
            error = _error(own.weigh(table.weights)[0], example.is_spam)
            error *= importance[example.is_spam] * example.weight
            if abs(error) > _NEGLIGIBLE_ERROR:
                slots = own.slots.astype(np.intp)
                gradient = (own.scales() * error).astype(np.float32).repeat(own.sizes)
                squares[slots] = total = squares[slots] + gradient * gradient
                table.weights[slots] += _LEARNING_RATE * gradient / np.sqrt(total)
    return Model(Summary(recipe, messages[True], messages[False], prior_log_odds=0.0), table)


def _start_from(counts: Counts) -> None:
    table = counts.table
    known = (table.spam | table.ham)[: WORDS.start].nonzero()
    # Smooth the rates, not the counts, or every rare feature would speak for the smaller class.
    smoothing = 2 / sum(counts.messages.values())
    in_spam, in_ham = (
        counts.weighed[is_spam][known] / counts.weights[is_spam] + smoothing
        for is_spam in (True, False)
    )
    table.weights[known] = _BAYES_SHARE * np.log(in_spam / in_ham)


def _error(log_odds: float, is_spam: bool) -> float:
    """The slope of the label's log-likelihood, where any label may be wrong."""
    sign = 1 if is_spam else -1
    agreement = probability_of(sign * log_odds)
    trusted = (1 - 2 * _WRONG_LABELS) * agreement
    return sign * (1 - agreement) * trusted / (_WRONG_LABELS + trusted)
