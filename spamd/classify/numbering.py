"""Number the slots that the samples use, in the order in which they turn up.

Common features turn up first. So those that hashing scatters over the table come to lie side by
side, and stay in the processor's cache during a fit.
"""

import numpy as np
from numpy.typing import NDArray

from spamd.classify.table import SLOTS, Slots, distinct

Numbers = NDArray[np.uint32]


class Numbering:
    def __init__(self) -> None:
        self._ordinals = np.zeros(SLOTS, np.uint32)  # a slot's number plus one, or 0
        self._slots = np.empty(SLOTS, np.uint32)
        self._used = 0

    @property
    def slots(self) -> Slots:
        """The slot of each number."""
        return self._slots[: self._used]

    def numbers(self, slots: Slots) -> Numbers:
        """A new slot gets the next one."""
        found = self._ordinals.take(slots)
        unseen = (found == 0).nonzero()[0]
        if len(unseen):
            late = slots.take(unseen)
            new = distinct(late.copy())
            start, self._used = self._used, self._used + len(new)
            self._slots[start : self._used] = new
            self._ordinals[new] = np.arange(start + 1, self._used + 1)
            found[unseen] = self._ordinals.take(late)
        found -= np.uint32(1)
        return found
