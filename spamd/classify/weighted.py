"""Fit the default classifier: Naive Bayes counts, corrected by logistic regression."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify.batches import batches
from spamd.classify.calibration import Trials, calibrated_scale
from spamd.classify.examples import Example, Examples, Extract
from spamd.classify.features import group_scales, weighted_features
from spamd.classify.frequencies import Frequencies
from spamd.classify.grams import text_slots
from spamd.classify.model import Model, Sample, Summary
from spamd.classify.odds import probability_of
from spamd.classify.passages import worst_passages
from spamd.classify.recipe import Recipe
from spamd.classify.table import (
    ASPECT_OF_GROUP,
    ASPECTS,
    BODY_SHAPE,
    GROUPS,
    HEADERS,
    HEADING,
    IDENTITY,
    LAYOUT,
    LINKS,
    OPENING,
    SENDER,
    SENDER_SHAPE,
    TEXT,
    WORDS,
    Slots,
)
from spamd.classify.words import word_slots
from spamd.parallel.tasks import in_parallel

ORDERS = 4
"""One pass each. Further passes would learn wrong labels by heart, and a single order leaves the
score of a new kind of mail to chance."""
_SHARES_AND_RATES = {
    IDENTITY: (0.065, 0.33),
    HEADERS: (0.05, 0.2),
    HEADING: (0.07, 0.18),
    OPENING: (0.07, 0.14),
    TEXT: (0.5, 1.5),
    LINKS: (0.035, 0.25),
    SENDER: (0.1, 0.15),
    LAYOUT: (0.065, 0.25),
    SENDER_SHAPE: (0.5, 0.6),
    BODY_SHAPE: (0.03, 0.17),
}
"""The weights start at a share of the counts' log ratios, since features overlap heavily and the
whole ratio would count the same evidence many times. They then move at a learning rate."""
_BAYES_SHARES, _LEARNING_RATES = np.array([_SHARES_AND_RATES[group] for group in GROUPS]).T
_OF_THE_SENDER = np.array([group in (IDENTITY, HEADING, SENDER) for group in GROUPS])
_OTHERS_SHARE = 0.2
"""An aspect learns as if the others said only this share of what they do. With all of it, text
under telling headers would teach nothing, and could not stand alone when headers are forged."""
_SCORE_OF_ASPECT = np.where(np.equal.outer(range(len(ASPECTS)), ASPECT_OF_GROUP), 1, _OTHERS_SHARE)
_TEXT = GROUPS.index(TEXT)
_SNAPSHOTS = np.linspace(0.6, 1, 16)
"""A pass gives the mean of its weights at these points. The last weights alone lean towards the
class of the last few samples, by as much as 1 in log-odds."""
_TRIALS_A_PASS = 400
"""Of each class. The last ones are taken, whose weights are nearly the final ones."""
_FIRST_SQUARES = 1e-8  # AdaGrad's starting sum; a larger one holds back the many small text values
_NEGLIGIBLE_ERROR = 1e-4
_PIECE = 1000
"""So many examples are worth another process."""


def extract(samples: Iterable[Sample], recipe: Recipe) -> Iterator[Extract]:
    for batch in batches(samples, lambda sample: len(sample.mail.text)):
        features = weighted_features([sample.mail for sample in batch], recipe)
        for number, (slots, sizes) in enumerate(features.each()):
            words = word_slots(batch[number].mail, recipe, WORDS, repeats=False)
            text = features.grams.text(number)
            yield Extract.of(batch[number], sizes, np.concatenate((slots, words)), text)


class _Prepared(Struct, gc=False):
    """What every pass needs to know of one example."""

    is_spam: bool
    weight: float
    scales: NDArray[np.float32]
    own_shares: NDArray[np.float32]
    """What its own counts add to each group's sum. Without that, the sums are out of sample."""


class _Trial(NamedTuple):
    """An example's sums just before a pass learnt it."""

    example: int
    place_in_pass: int
    sums: list[float]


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
    frequencies = Frequencies(counts)
    slots = examples.numbering.slots
    start = _first_weights(frequencies, slots)
    prepared: dict[int, _Prepared] = {}
    for some in in_parallel(
        lambda piece: {each.offset: _prepared(each, frequencies) for each in examples[piece]},
        examples.pieces(_PIECE),
        alone=2,
    ):
        prepared |= some
    # Both classes weigh the same in all, so the prior is even odds whatever the folders' sizes.
    half = sum(messages.values()) / 2
    importance = {is_spam: half / weight for is_spam, weight in counts.weights.items()}
    usual = math.fsum(p.weight**2 for p in prepared.values()) / sum(counts.weights.values())
    pace = _Pace(importance, usual)
    weights, trials = np.zeros_like(start), []
    for corrected, own_trials in in_parallel(
        lambda order: _corrected(start, examples.shuffled(order), prepared, pace, frequencies),
        range(ORDERS),
        alone=0 if len(prepared) > _PIECE else ORDERS,
    ):
        weights += corrected
        trials += own_trials
        on_progress(len(prepared) / ORDERS)
    table.weights[slots] = weights / np.float32(ORDERS)
    scale = calibrated_scale(_mean_trials(trials, prepared), messages)
    prior = scale.readings[0].offset
    return Model(Summary(recipe, messages[True], messages[False], prior, scale), table)


def _first_weights(frequencies: Frequencies, slots: Slots) -> NDArray[np.float32]:
    weights = frequencies.log_ratios()
    sizes = [len(region) for region in (*GROUPS, WORDS)]
    weights *= np.array([*_BAYES_SHARES, 0], np.float32).repeat(sizes)[slots]
    return weights


def _prepared(example: Example, frequencies: Frequencies) -> _Prepared:
    sizes = np.array(example.sizes)
    scales = group_scales(sizes)
    gains = frequencies.own_gains(example, example.features[: sum(example.sizes)])
    own_shares = np.add.reduceat(gains, sizes.cumsum() - sizes) * scales * _BAYES_SHARES
    return _Prepared(
        example.is_spam, example.weight, scales.astype(np.float32), own_shares.astype(np.float32)
    )


def _corrected(
    start: NDArray[np.float32],
    examples: Examples,
    prepared: dict[int, _Prepared],
    pace: _Pace,
    frequencies: Frequencies,
) -> tuple[NDArray[np.float32], list[_Trial]]:
    """One pass of AdaGrad."""
    # A slot's weight and its sum of squares share one number, so that one access brings both.
    state = np.empty(len(start), np.complex64)
    state.real, state.imag = start, _FIRST_SQUARES
    trials, learning_rates, left = [], lru_cache(pace.rates), dict(frequencies.messages)
    mean, snapshots = np.zeros_like(start), Counter(np.ceil(_SNAPSHOTS * len(prepared)).tolist())
    for place, example in enumerate(examples, 1):
        known, sizes = prepared[example.offset], np.array(example.sizes)
        *starts, count = accumulate(example.sizes, initial=0)
        features = example.features[:count].astype(np.intp)
        own = state.take(features)
        sums = np.add.reduceat(own.real, starts) * known.scales - known.own_shares
        left[example.is_spam] -= 1
        if left[example.is_spam] < _TRIALS_A_PASS:
            text = slice(*starts[_TEXT : _TEXT + 2])
            numbers = example.features[text]
            own_shares = _BAYES_SHARES[_TEXT] * frequencies.own_gains(example, numbers)
            weights = own.real[text] - own_shares
            passage = _passage_score(example, examples.numbering.slots.take(numbers), weights)
            trials.append(_Trial(example.offset, place, [*sums.tolist(), passage]))
        strength = pace.importance[example.is_spam] * example.weight
        errors = [_error(each, example) * strength for each in (_SCORE_OF_ASPECT @ sums).tolist()]
        if max(map(abs, errors)) > _NEGLIGIBLE_ERROR:
            slopes = known.scales * np.array(errors, np.float32).take(ASPECT_OF_GROUP)
            squares = own.imag + (slopes * slopes).repeat(sizes)
            # AdaGrad gives a rare feature a full step for any error, so the weight counts here too.
            own.real += (slopes * learning_rates(example.weight)).repeat(sizes) / np.sqrt(squares)
            own.imag = squares
            state[features] = own
        if place in snapshots:
            mean += state.real * np.float32(snapshots[place] / len(_SNAPSHOTS))
    return mean, trials


def _passage_score(example: Example, slots: Slots, weights: NDArray[np.float32]) -> float:
    """`slots` are its text's, sorted. Those that a very long text has lost count nothing."""

    def weights_of(wanted: Slots) -> NDArray[np.float32]:
        places = slots.searchsorted(wanted)
        found: NDArray[np.float32] = weights.take(places, mode="clip")
        found[slots.take(places, mode="clip") != wanted] = 0
        return found

    in_order = text_slots(example.text)
    return float(worst_passages(in_order, np.array([0, len(in_order)]), weights_of).scores[0])


def _mean_trials(trials: list[_Trial], prepared: dict[int, _Prepared]) -> Trials:
    """One for each example. The later in its pass a trial came, the more it counts."""
    examples, places, sums = map(np.array, zip(*trials, strict=True))
    # Numbered by their first trials, so that the order of the samples cannot change a sum.
    numbers = {example: number for number, example in enumerate(dict.fromkeys(examples.tolist()))}
    owners = [numbers[example] for example in examples.tolist()]
    shares = places**2 / np.bincount(owners, places**2)[owners]
    means = np.zeros((len(numbers), sums.shape[1]))
    np.add.at(means, owners, sums * shares[:, None])
    return Trials(
        means,
        is_spam=np.array([prepared[each].is_spam for each in numbers]),
        weights=np.array([prepared[each].weight for each in numbers]),
    )


def _error(log_odds: float, example: Example) -> float:
    """The slope of the label's log-likelihood, where any label may be wrong."""
    sign = 1 if example.is_spam else -1
    agreement = probability_of(sign * log_odds)
    trusted = (1 - 2 * example.doubt) * agreement
    return sign * (1 - agreement) * trusted / (example.doubt + trusted)
