"""Number the slots that the samples use, in the order in which they turn up.

Common features turn up first. So those that hashing scatters over the table come to lie side by
side, and stay in the processor's cache during a fit.
"""

import cython
from cython import size_t, uint

from spamd.classify.table import SLOTS, Slots, new_slots

if cython.compiled:
    Integers = cython.typedef(cython.const[uint][::1])
    Output = cython.typedef(uint[::1])
else:
    from spamd.classify.table import Integers
    from spamd.classify.table import Integers as Output


class Numbering:
    def __init__(self) -> None:
        self._ordinals = new_slots(SLOTS)  # a slot's number plus one, or 0
        self.slots = new_slots(0)
        """The slot of each number."""

    def numbers(self, slots: Integers) -> Slots:
        """A new slot gets the next one."""
        numbers = new_slots(len(slots))
        output: Output = numbers
        ordinals: Output = self._ordinals
        at: size_t
        for at in range(len(slots)):
            slot: uint = slots[at]
            if not ordinals[slot]:
                self.slots.append(slot)
                ordinals[slot] = len(self.slots)
            output[at] = ordinals[slot] - 1
        return numbers
