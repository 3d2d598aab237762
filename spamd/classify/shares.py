"""Share a message's log-odds out among the places where its features occur."""

from array import array
from typing import Any, TypeAlias

import cython
from cython import long, size_t, uint
from msgspec import Struct

from spamd.classify.features import TEXT_GROUP, Features, Weighed
from spamd.classify.folding import folded_offsets
from spamd.classify.grams import MARK
from spamd.classify.readings import PASSAGE, Reading
from spamd.classify.table import GROUPS, OPENING, REGION_MASK, SLOTS, new_slots

if cython.compiled:
    Integers = cython.typedef(cython.const[uint][::1])
    Floats = cython.typedef(cython.const[cython.float][::1])
    Doubles = cython.typedef(cython.double[::1])
    Counts = cython.typedef(uint[::1])
else:
    from spamd.classify.table import Floats, Integers
    from spamd.classify.table import Floats as Doubles
    from spamd.classify.table import Integers as Counts

Shares: TypeAlias = "array[float]"
"""What each of some slots adds, in their order."""

_ONE_SHARE = array("d", [0])
_PLACE_IN_REGION = cython.declare(uint, REGION_MASK)
_spare_counts: list["array[int]"] = []
"""All 0. One that an exception has left otherwise is not put back."""


class Sharing(Struct, frozen=True, gc=False):
    """A feature counts once, so all its occurrences share what it adds."""

    features: Features
    weighed: Weighed
    reading: Reading
    weights: "memoryview[Any]"

    def reads(self, region: range) -> bool:
        return bool(self.reading.factors[GROUPS.index(region)])

    def of_group(self, region: range) -> Shares:
        """For `TEXT`, what each 4-gram adds in the text, the opening and the worst passage."""
        features, factors, group = self.features, self.reading.factors, GROUPS.index(region)
        slots, highest = features.groups[group], SLOTS
        if group == TEXT_GROUP and slots is not features.text_slots:
            slots, highest = features.text_slots, slots[-1]  # only the lowest count
        shares = _ONE_SHARE * len(slots)
        _share(slots, self.weights, factors[group] * self.weighed.scales[group], highest, shares)
        if group == TEXT_GROUP:
            opening, passage = GROUPS.index(OPENING), self.weighed.passage
            factor = factors[opening] * self.weighed.scales[opening]
            _share(features.groups[opening], self.weights, factor, SLOTS, shares)
            for block in passage.blocks() if factors[PASSAGE] else ():
                factor = factors[PASSAGE] * passage.scale
                _share(slots[block], self.weights, factor, SLOTS, memoryview(shares)[block])
        return shares


def by_run(shares: Doubles, sizes: list[int]) -> list[float]:
    """The sum of each run of so many."""
    sums = []
    start: size_t = 0
    size: size_t
    for size in sizes:
        total: float = 0
        for at in range(start, start + size):
            total += shares[at]
        sums.append(total)
        start += size
    return sums


def by_piece(shares: Doubles, text: bytes, ends: list[int]) -> list[float]:
    """The sum of each piece of a text. A 4-gram's share goes to its four bytes alike.

    `ends` ascend, and the last piece takes all that is left.
    """
    sums = []
    size: long = len(shares)
    whole_grams: long = 0
    whole: float = 0
    before: float = 0
    for offset in [*folded_offsets(text, ends[:-1]), size]:
        stop: long = len(MARK) + offset
        while whole_grams < min(stop - 3, size):
            whole += shares[whole_grams]
            whole_grams += 1
        total = whole
        for at in range(whole_grams, min(stop, size)):
            total += shares[at] * (stop - at) / 4
        sums.append(total - before)
        before = total
    return sums


@cython.cfunc
def _share(slots: Integers, weights: Floats, factor: float, highest: uint, shares: Doubles) -> None:
    """Adds to `shares`."""
    if not factor:
        return
    table = _spare_counts.pop() if _spare_counts else new_slots(REGION_MASK + 1)
    counts: Counts = table
    mask = _PLACE_IN_REGION
    for at in range(len(slots)):
        counts[slots[at] & mask] += 1
    for at in range(len(slots)):
        if slots[at] <= highest:
            shares[at] += factor * weights[slots[at]] / counts[slots[at] & mask]
    for at in range(len(slots)):
        counts[slots[at] & mask] = 0
    _spare_counts.append(table)
