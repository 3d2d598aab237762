"""One pass of logistic regression over the examples, by AdaGrad."""

from collections import Counter
from typing import NamedTuple

import cython
import numpy as np
from cython import long, size_t, uint
from cython.cimports.libc.math import sqrt
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify.counts import Frequencies
from spamd.classify.examples import Example, Examples
from spamd.classify.features import TEXT_GROUP
from spamd.classify.grams import gram_slots
from spamd.classify.odds import probability_of
from spamd.classify.passages import worst_passage
from spamd.classify.table import ASPECT_OF_GROUP, ASPECTS, TEXT

if cython.compiled:
    Integers = cython.typedef(cython.const[uint][::1])
    Floats = cython.typedef(cython.float[::1])
else:
    from spamd.classify.table import Floats, Integers

_OTHERS_SHARE = cython.declare(cython.double, 0.2)
"""An aspect learns as if the others said only this share of what they do. With all of it, text
under telling headers would teach nothing, and could not stand alone when headers are forged."""
_SNAPSHOTS = np.linspace(0.6, 1, 16)
"""A pass gives the mean of its weights at these points. The last weights alone lean towards the
class of the last few samples, by as much as 1 in log-odds."""
_TRIALS_A_PASS = 400
"""Of each class. The last ones are taken, whose weights are nearly the final ones."""
_FIRST_SQUARES = 1e-8  # AdaGrad's starting sum; a larger one holds back the many small text values
_NEGLIGIBLE_ERROR = 1e-4


class Prepared(Struct, frozen=True, gc=False):
    """What every pass needs to know of one example. The lists are by group."""

    strength: float
    """How much its error counts."""
    rates: list[float]
    scales: list[float]
    own_sums: list[float]
    """What its own counts add to the first weights' sums. Less that, they are out of sample."""


class Trial(NamedTuple):
    """An example's sums just before a pass learnt it."""

    example: Example
    place_in_pass: int
    sums: list[float]


class Descent:
    def __init__(
        self,
        start: NDArray[np.float32],
        prepared: dict[int, Prepared],
        frequencies: Frequencies,
        text_share: float,
    ) -> None:
        """`prepared` is by offset. `text_share` is that of the log ratios in the text's `start`."""
        self._start = start
        self._prepared = prepared
        self._frequencies = frequencies
        self._text_share = text_share

    def run(self, examples: Examples) -> tuple[NDArray[np.float32], list[Trial]]:
        # A feature's weight and its sum of squares lie side by side, so one access brings both.
        both = np.full(2 * len(self._start), _FIRST_SQUARES, np.float32)
        both[::2] = self._start
        state: Floats = both.data
        mean, trials = np.zeros_like(self._start), []
        snapshots = Counter(np.ceil(_SNAPSHOTS * len(examples.all)).tolist())
        left = Counter([each.is_spam for each in examples])
        scratch = np.zeros(TEXT.stop, np.float32)
        for place, example in enumerate(examples, 1):
            known = self._prepared[example.offset]
            features: Integers = examples.features(example)
            sums = _sums(features, example.sizes, known, state)
            left[example.is_spam] -= 1
            if left[example.is_spam] < _TRIALS_A_PASS:
                passage = self._passage_score(examples, example, state, scratch.data)
                trials.append(Trial(example, place, [*sums, passage]))
            errors = _errors(sums, example, known.strength)
            if max(map(abs, errors)) > _NEGLIGIBLE_ERROR:
                _step(features, example.sizes, known, errors, state)
            if place in snapshots:
                mean += both[::2] * np.float32(snapshots[place] / len(_SNAPSHOTS))
        return mean, trials

    def _passage_score(
        self, examples: Examples, example: Example, state: Floats, by_slot: Floats
    ) -> float:
        """`by_slot` is all 0 between calls, so what a very long text has lost counts nothing."""
        start, size = sum(example.sizes[:TEXT_GROUP]), example.sizes[TEXT_GROUP]
        features: Integers = examples.features(example)[start : start + size]
        slots: Integers = examples.numbering.slots
        gains = self._frequencies.own_gains(example, features, [1] * size)
        text_share: float = self._text_share
        for at in range(len(features)):
            gain: float = gains[at]
            by_slot[slots[features[at]]] = state[2 * features[at]] - text_share * gain
        score: float = worst_passage(gram_slots(examples.text(example), TEXT), by_slot).score
        for at in range(len(features)):
            by_slot[slots[features[at]]] = 0
        return score


@cython.cfunc
def _sums(features: Integers, sizes: list[int], known: Prepared, state: Floats) -> list[float]:
    sums = []
    start: size_t = 0
    for group in range(len(sizes)):
        size: size_t = sizes[group]
        total: float = 0
        for at in range(start, start + size):
            total += state[2 * features[at]]
        scale: float = known.scales[group]
        own_sum: float = known.own_sums[group]
        sums.append(total * scale - own_sum)
        start += size
    return sums


@cython.cfunc
def _errors(sums: list[float], example: Example, strength: float) -> list[float]:
    """By aspect."""
    errors = []
    aspects: list[int] = ASPECT_OF_GROUP
    aspect: long
    for aspect in range(len(ASPECTS)):
        log_odds: float = 0
        for group in range(len(sums)):
            own_sum: float = sums[group]
            log_odds += own_sum * (1 if aspects[group] == aspect else _OTHERS_SHARE)
        errors.append(_error(log_odds, example) * strength)
    return errors


@cython.cfunc
def _error(log_odds: float, example: Example) -> float:
    """The slope of the label's log-likelihood, where any label may be wrong."""
    sign: float = 1 if example.is_spam else -1
    doubt: float = example.doubt
    agreement: float = probability_of(sign * log_odds)
    trusted = (1 - 2 * doubt) * agreement
    return sign * (1 - agreement) * trusted / (doubt + trusted)


@cython.cfunc
def _step(
    features: Integers, sizes: list[int], known: Prepared, errors: list[float], state: Floats
) -> None:
    start: size_t = 0
    for group in range(len(sizes)):
        size: size_t = sizes[group]
        slope: float = known.scales[group] * errors[ASPECT_OF_GROUP[group]]
        step: float = slope * known.rates[group]
        for at in range(start, start + size):
            place: size_t = 2 * features[at]
            squares: float = state[place + 1] + slope * slope
            state[place] += step / sqrt(squares)
            state[place + 1] = squares
        start += size
