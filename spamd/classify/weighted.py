"""Fit the default classifier: Naive Bayes counts, corrected by logistic regression.

Features are computed once and kept in a scratch file, so memory does not grow with the samples.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np

from spamd.classify.batches import batches
from spamd.classify.features import GROUPS, Features, weighted_features
from spamd.classify.model import Model, Sample, Summary
from spamd.classify.odds import probability_of
from spamd.classify.recipe import Recipe
from spamd.classify.table import WORDS, Table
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

_RECORD = struct.Struct(f"=?{GROUPS}I")


def fit(
    samples: Iterable[Sample], recipe: Recipe, scratch: IO[bytes], on_step: Callable[[], None]
) -> Model:
    """`on_step` is called for each sample in each of the `PASSES` that follow the counting."""
    table = Table.empty()
    messages = {True: 0, False: 0}
    for batch in batches(samples, lambda sample: len(sample.mail.text)):
        features = weighted_features([sample.mail for sample in batch], recipe)
        for sample, own in zip(batch, features.each(), strict=True):
            messages[sample.is_spam] += 1
            counts = table.counts(sample.is_spam)
            counts[own.slots] += 1
            counts[word_slots(sample.mail, recipe, WORDS)] += 1  # a repeated index adds once
            scratch.write(_RECORD.pack(sample.is_spam, *own.sizes) + own.slots.tobytes())

    _start_from_counts(table, messages)
    squares = np.full(WORDS.start, _FIRST_SQUARES, np.float32)
    # Both classes weigh the same in all, so the prior is even odds whatever the folders' sizes.
    importance = {label: sum(messages.values()) / 2 / count for label, count in messages.items()}
    for _ in range(PASSES):
        for is_spam, own in _replay(scratch):
            on_step()
            error = importance[is_spam] * _error(own.weigh(table.weights)[0], is_spam)
            if abs(error) > _NEGLIGIBLE_ERROR:
                slots = own.slots.astype(np.intp)
                gradient = (own.scales() * error).astype(np.float32).repeat(own.sizes)
                squares[slots] = total = squares[slots] + gradient * gradient
                table.weights[slots] += _LEARNING_RATE * gradient / np.sqrt(total)
    return Model(Summary(recipe, messages[True], messages[False], prior_log_odds=0.0), table)


def _start_from_counts(table: Table, messages: dict[bool, int]) -> None:
    known = (table.spam | table.ham)[: WORDS.start].nonzero()
    # Smooth the rates, not the counts, or every rare feature would speak for the smaller class.
    smoothing = 2 / sum(messages.values())
    in_spam = table.spam[known] / messages[True] + smoothing
    in_ham = table.ham[known] / messages[False] + smoothing
    table.weights[known] = _BAYES_SHARE * np.log(in_spam / in_ham)


def _error(log_odds: float, is_spam: bool) -> float:
    """The slope of the label's log-likelihood, where any label may be wrong."""
    sign = 1 if is_spam else -1
    agreement = probability_of(sign * log_odds)
    trusted = (1 - 2 * _WRONG_LABELS) * agreement
    return sign * (1 - agreement) * trusted / (_WRONG_LABELS + trusted)


def _replay(scratch: IO[bytes]) -> Iterator[tuple[bool, Features]]:
    scratch.seek(0)
    while record := scratch.read(_RECORD.size):
        is_spam, *sizes = _RECORD.unpack(record)
        slots = np.frombuffer(scratch.read(4 * sum(sizes)), np.uint32)
        yield is_spam, Features(slots, np.array(sizes))
