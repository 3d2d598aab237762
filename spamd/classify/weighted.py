"""Fit the default classifier: Naive Bayes counts, corrected by logistic regression."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify.batches import batches
from spamd.classify.calibration import calibration
from spamd.classify.examples import Counts, Example, Examples, Extract
from spamd.classify.features import group_scales, weighted_features
from spamd.classify.model import Model, Sample, Summary
from spamd.classify.odds import probability_of
from spamd.classify.recipe import Recipe
from spamd.classify.table import GROUPS, WORDS, Slots
from spamd.classify.words import word_slots
from spamd.mail.message import as_shown
from spamd.parallel.tasks import in_parallel

ORDERS = 4
"""One pass each. Further passes would learn wrong labels by heart, and a single order leaves the
score of a new kind of mail to chance."""
_BAYES_SHARES = np.array([0.1, 0.05, 0.1, 0.15, 0.15])
"""By group, the weights start at this share of the counts' log ratios. Features overlap heavily,
so the whole ratio would count the same evidence many times."""
_LEARNING_RATES = np.array([0.38, 0.33, 0.33, 0.42, 0.42])
"""Two thirds of these rank as well, but one correction would then too seldom change a verdict."""
_OF_THE_SENDER = np.array([1, 0, 1, 0, 0])
_FIRST_SQUARES = 1e-8  # AdaGrad's starting sum; a larger one holds back the many small text values
_NEGLIGIBLE_ERROR = 1e-4
_PIECE = 1000
"""So many examples are worth another process."""


def extract(samples: Iterable[Sample], recipe: Recipe) -> Iterator[Extract]:
    for batch in batches(samples, lambda sample: len(sample.mail.text)):
        mails = [as_shown(sample.mail) for sample in batch]  # or hidden ham would be learnt as spam
        features = weighted_features(mails, recipe)
        for sample, mail, (slots, sizes) in zip(batch, mails, features.each(), strict=True):
            words = word_slots(mail, recipe, WORDS, repeats=False)
            yield Extract.of(sample, sizes, np.concatenate((slots, words)))


class _Progress(Struct, gc=False):
    """What the fit knows of one example."""

    is_spam: bool
    weight: float
    scales: NDArray[np.float32]
    own_share: float
    """What its own counts add to its score. Without that, the score is out of sample."""
    scores: float = 0.0
    """The sum of those that it got just before each pass learnt it, each times its lateness."""
    lateness: float = 0.0


@dataclass(frozen=True, slots=True)
class _Pace:
    importance: dict[bool, float]
    usual_weight: float

    def rates(self, weight: float) -> NDArray[np.float32]:
        """By group. What outweighs the usual sample is a correction: it is about a sender."""
        stress = max(weight / self.usual_weight, 1)
        rates: NDArray[np.float64] = _LEARNING_RATES * weight * stress**_OF_THE_SENDER
        return rates.astype(np.float32)


def fit(examples: Examples, recipe: Recipe, on_progress: Callable[[float], None]) -> Model:
    counts = examples.count()
    table, messages = counts.table, counts.messages
    rates = _rates(counts)
    slots = examples.numbering.slots
    start = _bayes_weights(rates, slots)
    progress: dict[int, _Progress] = {}
    for begun in in_parallel(
        lambda piece: {each.offset: _begin(each, counts, rates) for each in examples[piece]},
        examples.pieces(_PIECE),
        alone=2,
    ):
        progress |= begun
    # Both classes weigh the same in all, so the prior is even odds whatever the folders' sizes.
    half = sum(messages.values()) / 2
    importance = {is_spam: half / weight for is_spam, weight in counts.weights.items()}
    usual = math.fsum(p.weight**2 for p in progress.values()) / sum(counts.weights.values())
    pace = _Pace(importance, usual)
    weights = np.zeros_like(start)
    for corrected, scores in in_parallel(
        lambda order: _corrected(start, examples.shuffled(order), progress, pace),
        range(ORDERS),
        alone=0 if len(progress) > _PIECE else ORDERS,
    ):
        weights += corrected
        for number, (example, score) in enumerate(scores.items(), 1):
            # Late in a pass, the weights are nearly the last ones.
            progress[example].scores += score * number**2
            progress[example].lateness += number**2
        on_progress(len(scores) / ORDERS)
    # Sorted, so that the order of the samples cannot change a sum.
    held_out = sorted((p.scores / p.lateness, p.is_spam, p.weight) for p in progress.values())
    slope, offset = calibration(*map(np.array, zip(*held_out, strict=True)))
    weights *= np.float32(slope / ORDERS)
    table.weights[slots] = weights
    return Model(Summary(recipe, messages[True], messages[False], offset), table)


def _smoothing(counts: Counts) -> float:
    """Of the rates, not the counts, or every rare feature would speak for the smaller class."""
    return 2 / sum(counts.messages.values())


def _rates(counts: Counts) -> dict[bool, NDArray[np.float32]]:
    """The share of each class that has each feature. This uses up `counts.weighed`."""
    smoothing = np.float32(_smoothing(counts))
    rates = counts.weighed
    for is_spam in rates:
        rates[is_spam] /= np.float32(counts.weights[is_spam])
        rates[is_spam] += smoothing
    return rates


def _bayes_weights(rates: dict[bool, NDArray[np.float32]], slots: Slots) -> NDArray[np.float32]:
    weights = rates[True] / rates[False]
    np.log(weights, out=weights)
    sizes = [len(region) for region in (*GROUPS, WORDS)]
    weights *= np.array([*_BAYES_SHARES, 0], np.float32).repeat(sizes)[slots]
    return weights


def _begin(example: Example, counts: Counts, rates: dict[bool, NDArray[np.float32]]) -> _Progress:
    sizes = np.array(example.sizes)
    scales = group_scales(sizes)
    with_it = rates[example.is_spam].take(example.features[: sum(example.sizes)])
    without = with_it - np.float32(example.weight / counts.weights[example.is_spam])
    # Rounding may take a rate below its smoothing.
    without.clip(_smoothing(counts), out=without)
    gains = np.add.reduceat(np.log(with_it / without), sizes.cumsum() - sizes)
    own_share = float(gains @ (scales * _BAYES_SHARES)) * (1 if example.is_spam else -1)
    return _Progress(example.is_spam, example.weight, scales.astype(np.float32), own_share)


def _corrected(
    start: NDArray[np.float32],
    examples: Examples,
    progress: dict[int, _Progress],
    pace: _Pace,
) -> tuple[NDArray[np.float32], dict[int, float]]:
    """One pass of AdaGrad: the weights, and each example's score just before it was learnt."""
    # A slot's weight and its sum of squares share one number, so that one access brings both.
    state = np.empty(len(start), np.complex64)
    state.real, state.imag = start, _FIRST_SQUARES
    scores, rates = {}, lru_cache(pace.rates)
    for example in examples:
        known = progress[example.offset]
        features = example.features[: sum(example.sizes)].astype(np.intp)
        values = known.scales.repeat(example.sizes)
        own = state.take(features)
        score = scores[example.offset] = float(own.real @ values) - known.own_share
        error = _error(score, example) * pace.importance[example.is_spam] * example.weight
        if abs(error) > _NEGLIGIBLE_ERROR:
            values *= error
            squares = own.imag + values * values
            # AdaGrad gives a rare feature a full step for any error, so the weight counts here too.
            values *= rates(example.weight).repeat(example.sizes)
            own.real += values / np.sqrt(squares)
            own.imag = squares
            state[features] = own
    return state.real, scores


def _error(log_odds: float, example: Example) -> float:
    """The slope of the label's log-likelihood, where any label may be wrong."""
    sign = 1 if example.is_spam else -1
    agreement = probability_of(sign * log_odds)
    trusted = (1 - 2 * example.doubt) * agreement
    return sign * (1 - agreement) * trusted / (example.doubt + trusted)
