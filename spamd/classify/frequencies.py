"""The share of each class that has each feature: what Naive Bayes would weigh it by."""

import numpy as np
from numpy.typing import NDArray

from spamd.classify.examples import Counts, Example
from spamd.classify.numbering import Numbers


class Frequencies:
    """This uses up `counts.weighed`."""

    def __init__(self, counts: Counts) -> None:
        self.messages, self._weights, self._shares = counts.messages, counts.weights, counts.weighed
        # Of the shares, not the counts, or every rare feature would speak for the smaller class.
        self._smoothing = np.float32(1 / sum(counts.messages.values()))
        for is_spam in self._shares:
            self._shares[is_spam] /= np.float32(counts.weights[is_spam])
            self._shares[is_spam] += self._smoothing

    def log_ratios(self) -> NDArray[np.float32]:
        """For each number of the numbering. Positive for spam."""
        ratios = self._shares[True] / self._shares[False]
        np.log(ratios, out=ratios)
        return ratios

    def own_gains(self, example: Example, features: Numbers) -> NDArray[np.float32]:
        """What the example itself adds to the log ratios of some of its features."""
        with_it = self._shares[example.is_spam].take(features)
        without = with_it - np.float32(example.weight / self._weights[example.is_spam])
        # Rounding may take a share below its smoothing.
        np.maximum(without, self._smoothing, out=without)
        gains: NDArray[np.float32] = np.log(
            with_it / without if example.is_spam else without / with_it
        )
        return gains
