"""The features of the `weighted` classifier, in the groups of `table.GROUPS`.

Messages are hashed in batches, since a numpy call costs more than its work on one message. A key
is a slot with the number of its message in the bits above, so one sort orders a whole batch.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify.batches import MAX_BATCH
from spamd.classify.grams import gram_slots
from spamd.classify.header_words import header_slots
from spamd.classify.identity import identity_slots
from spamd.classify.recipe import Recipe
from spamd.classify.table import GROUPS, Slots, distinct
from spamd.classify.view import view_of
from spamd.mail.message import Mail

MAX_GRAMS = 30_000
"""About 100 KB of prose. A longer text keeps the 4-grams with the lowest hashes, a sample that is
blind to position and to repetition."""

_STRIDE = 1 << 23
_BASES = np.arange(MAX_BATCH + 1, dtype=np.uint32) * np.uint32(_STRIDE)
_GROUP_KEYS = np.add.outer(_BASES, np.array([group.start for group in GROUPS], np.uint32)).ravel()
_SLOT_MASK = np.uint32(_STRIDE - 1)

# By group: identity, headers, heading, opening, text.
_GAINS = np.array([0.7, 1, 0.7, 0.8, 5.5])
_POWERS = np.array([0.5, 0.5, 0.5, 0.5, 0.75])
_PADDING = np.array([0, 0, 0, 0, 30])


def group_scales(sizes: NDArray[np.intp]) -> NDArray[np.float64]:
    """What each feature of a group counts, so that a long body cannot drown the headers.

    The text's fall faster than the square root: twice the words are not twice the evidence.
    """
    scales: NDArray[np.float64] = _GAINS / (sizes + _PADDING) ** _POWERS
    return scales


class Features(Struct, frozen=True):
    """The distinct slots of some messages: a run for each group of each, none of them empty."""

    slots: Slots
    sizes: NDArray[np.intp]
    """A row for each message."""

    def weigh(self, weights: NDArray[np.float32]) -> NDArray[np.float64]:
        """What each group adds to the log-odds, in a row for each message."""
        starts = self.sizes.cumsum() - self.sizes.ravel()
        sums = np.add.reduceat(weights.take(self.slots), starts, dtype=np.float64)
        weighed: NDArray[np.float64] = sums.reshape(self.sizes.shape) * group_scales(self.sizes)
        return weighed

    def each(self) -> Iterator[tuple[Slots, list[int]]]:
        bounds = pairwise([0, *self.sizes.sum(1).cumsum()])
        for sizes, (start, stop) in zip(self.sizes.tolist(), bounds, strict=True):
            yield self.slots[start:stop], sizes


def weighted_features(mails: Sequence[Mail], recipe: Recipe) -> Features:
    """For one to `MAX_BATCH` messages. A message's features do not depend on its batch."""
    bases = _BASES[: len(mails)]
    views = [view_of(mail, recipe) for mail in mails]
    grams = gram_slots(bases, [view.heading for view in views], [view.text for view in views])
    keys = distinct(
        np.concatenate((identity_slots(bases, views), header_slots(bases, views), *grams))
    )
    bounds = keys.searchsorted(_GROUP_KEYS[: len(GROUPS) * len(mails) + 1])
    sizes = bounds[1:] - bounds[:-1]
    if max(sizes.tolist()) > MAX_GRAMS:
        sizes = np.minimum(sizes, MAX_GRAMS)
        runs = zip(bounds.tolist(), sizes.tolist(), strict=False)
        keys = np.concatenate([keys[start : start + size] for start, size in runs])
    keys &= _SLOT_MASK
    return Features(keys, sizes.reshape(-1, len(GROUPS)))
