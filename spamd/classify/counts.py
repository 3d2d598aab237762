"""How many samples of each class have each feature: what Naive Bayes weighs it by."""

import cython
import numpy as np
from cython import size_t, uint
from cython.cimports.libc.math import log
from numpy.typing import NDArray

from spamd.classify.examples import Example, Examples
from spamd.classify.table import SLOTS, Table

if cython.compiled:
    Integers = cython.typedef(cython.const[uint][::1])
    Floats = cython.typedef(cython.float[::1])
else:
    from spamd.classify.table import Floats, Integers

_SAFE_PRODUCT = cython.declare(cython.double, 1e200)


class Counts:
    """Each dictionary is by whether the samples are spam."""

    def __init__(self, examples: Examples) -> None:
        self.slots = np.array(examples.numbering.slots, np.uint32)
        self.messages = {True: 0, False: 0}
        self.weights = {True: 0.0, False: 0.0}
        self.weighed: dict[bool, NDArray[np.float32]] = {}
        """For each number of the numbering, the sum of the weights of the samples that have it."""
        self._plain: dict[bool, NDArray[np.uint32]] = {}
        for is_spam in (True, False):
            both = np.zeros(2 * len(self.slots), np.float32)  # a count stops at 2**24
            for example in examples:
                if example.is_spam == is_spam:
                    self.messages[is_spam] += 1
                    self.weights[is_spam] += example.weight
                    _count(examples.features(example), example.weight, both.data)
            self.weighed[is_spam] = both[::2].copy()
            self._plain[is_spam] = both[1::2].astype(np.uint32)

    def table(self, weights: NDArray[np.floating]) -> Table:
        """`weights` are by number."""
        column = np.zeros(SLOTS, np.float32)
        spam, ham = np.zeros((2, SLOTS), np.uint32)
        column[self.slots] = weights
        spam[self.slots], ham[self.slots] = self._plain[True], self._plain[False]
        return Table(column.data, spam.data, ham.data)


class Frequencies:
    """The share of each class that has each feature. This uses up `counts.weighed`."""

    def __init__(self, counts: Counts) -> None:
        self._weights, self._shares = counts.weights, counts.weighed
        # Of the shares, not the counts, or every rare feature would speak for the smaller class.
        self._smoothing = 1 / sum(counts.messages.values())
        for is_spam in self._shares:
            self._shares[is_spam] /= np.float32(counts.weights[is_spam])
            self._shares[is_spam] += np.float32(self._smoothing)

    def log_ratios(self) -> NDArray[np.float32]:
        """For each number of the numbering. Positive for spam."""
        ratios = self._shares[True] / self._shares[False]
        np.log(ratios, out=ratios)
        return ratios

    def own_gains(self, example: Example, features: Integers, sizes: list[int]) -> list[float]:
        """What the example itself adds to the log ratios of each run of its features."""
        shares: Floats = self._shares[example.is_spam].data
        own_share: float = example.weight / self._weights[example.is_spam]
        smoothing: float = self._smoothing
        sign: float = 1 if example.is_spam else -1
        gains = []
        start: size_t = 0
        size: size_t
        for size in sizes:
            gain: float = 0
            product: float = 1  # a logarithm for each feature would take most of the time
            for at in range(start, start + size):
                with_it: float = shares[features[at]]
                product *= with_it / max(with_it - own_share, smoothing)  # rounding may go below
                if product > _SAFE_PRODUCT:
                    gain, product = gain + log(product), 1
            gains.append(sign * (gain + log(product)))
            start += size
        return gains


@cython.cfunc
def _count(features: Integers, weight: float, both: Floats) -> None:
    """A feature's sum of weights and its count lie side by side, so one access brings both."""
    for at in range(len(features)):
        place: size_t = 2 * features[at]
        both[place] += weight
        both[place + 1] += 1
