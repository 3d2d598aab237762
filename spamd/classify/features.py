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
from spamd.classify.grams import Grams, gram_slots, grams_of, slots_in
from spamd.classify.header_words import header_slots
from spamd.classify.identity import identity_slots
from spamd.classify.layout import layout_slots
from spamd.classify.passages import worst_passages
from spamd.classify.readings import Sums
from spamd.classify.recipe import Recipe
from spamd.classify.shapes import OF_BODY, OF_SENDER, measure
from spamd.classify.table import GROUPS, TEXT, Slots, distinct
from spamd.classify.view import HEADING_CHARS, view_of
from spamd.mail.message import Mail

MAX_GRAMS = 30_000
"""About 100 KB of prose. A longer text keeps the 4-grams with the lowest hashes, a sample that is
blind to position and to repetition."""

_STRIDE = 1 << 23
_BASES = np.arange(MAX_BATCH + 1, dtype=np.uint32) * np.uint32(_STRIDE)
_GROUP_KEYS = np.add.outer(_BASES, np.array([group.start for group in GROUPS], np.uint32)).ravel()
_SLOT_MASK = np.uint32(_STRIDE - 1)

_POWERS = np.array([0.75 if group is TEXT else 0.5 for group in GROUPS])
_PADDING = np.array([30 if group is TEXT else 0 for group in GROUPS])


def group_scales(sizes: NDArray[np.intp]) -> NDArray[np.float64]:
    """What each feature of a group counts, so that a long body cannot drown the headers.

    The text's fall faster than the square root: twice the words are not twice the evidence.
    """
    scales: NDArray[np.float64] = (sizes + _PADDING) ** -_POWERS
    return scales


class Features(Struct, frozen=True):
    """The distinct slots of some messages: a run for each group of each, none of them empty."""

    slots: Slots
    sizes: NDArray[np.intp]
    """A row for each message."""
    grams: Grams
    """The messages' texts come first in these."""

    def weigh(self, weights: NDArray[np.float32]) -> Sums:
        starts = self.sizes.cumsum() - self.sizes.ravel()
        sums = np.add.reduceat(weights.take(self.slots), starts, dtype=np.float64)
        bounds = self.grams.marks[: len(self.sizes) + 1]
        in_order = slots_in(TEXT, self.grams.hashes[: bounds[-1]])
        return np.column_stack(
            (
                sums.reshape(self.sizes.shape) * group_scales(self.sizes),
                worst_passages(in_order, bounds, weights.take).scores,
            )
        )

    def each(self) -> Iterator[tuple[Slots, list[int]]]:
        bounds = pairwise([0, *self.sizes.sum(1).cumsum()])
        for sizes, (start, stop) in zip(self.sizes.tolist(), bounds, strict=True):
            yield self.slots[start:stop], sizes


def weighted_features(mails: Sequence[Mail], recipe: Recipe) -> Features:
    """For one to `MAX_BATCH` messages. A message's features do not depend on its batch."""
    bases = _BASES[: len(mails)]
    views = [view_of(mail, recipe) for mail in mails]
    grams = grams_of(
        [view.text for view in views]
        + [view.heading for view in views]
        + [f"{view.sender[:HEADING_CHARS]} " for view in views]
    )
    of_senders, of_bodies = zip(
        *map(measure, views, map(grams.text, range(len(views)))), strict=True
    )
    found = (
        identity_slots(bases, views),
        header_slots(bases, views),
        *gram_slots(bases, grams),
        layout_slots(bases, views),
        (OF_SENDER.slots(of_senders) + bases[:, None]).ravel(),
        (OF_BODY.slots(of_bodies) + bases[:, None]).ravel(),
    )
    keys = distinct(np.concatenate(found))
    bounds = keys.searchsorted(_GROUP_KEYS[: len(GROUPS) * len(mails) + 1])
    sizes = bounds[1:] - bounds[:-1]
    if max(sizes.tolist()) > MAX_GRAMS:
        sizes = np.minimum(sizes, MAX_GRAMS)
        runs = zip(bounds.tolist(), sizes.tolist(), strict=False)
        keys = np.concatenate([keys[start : start + size] for start, size in runs])
    keys &= _SLOT_MASK
    return Features(keys, sizes.reshape(-1, len(GROUPS)), grams)
