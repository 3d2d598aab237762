"""Add up the weights of some slots. However often a slot occurs, it counts once."""

from array import array
from collections.abc import Sequence

import cython
from cython import bint, long, size_t, uint

from spamd.classify.table import REGION_MASK, SLOTS, Slots, new_slots

if cython.compiled:
    Integers = cython.typedef(cython.const[uint][::1])
    Floats = cython.typedef(cython.const[cython.float][::1])
    Output = cython.typedef(uint[::1])
    Weights = cython.typedef(cython.float[::1])
else:
    from spamd.classify.table import Floats, Integers
    from spamd.classify.table import Floats as Weights
    from spamd.classify.table import Integers as Output

_seen = cython.declare(Output, new_slots(SLOTS // 32))  # type: ignore[call-overload]
"""A bit for each slot. All are 0 between calls."""
_PLACE_IN_REGION = cython.declare(uint, REGION_MASK)
"""With it all groups use the same bits, which stay in the cache."""
_AT_ONCE = cython.declare(size_t, 1024)
_fetched = cython.declare(Weights, array("f", [0]) * _AT_ONCE)  # type: ignore[call-overload]


def group_sums(groups: Sequence["Integers"], weights: Floats) -> list[tuple[float, int]]:
    """For each group: the sum of its distinct slots' weights, and their number."""
    return [_sum(slots, weights) for slots in groups]


def block_sums(slots: Integers, weights: Floats, block: long) -> list[tuple[float, int]]:
    """The same, for each run of `block` slots of one group."""
    sums = []
    start: long = 0
    while start < len(slots):
        sums.append(_sum(slots[start : start + block], weights))
        start += block
    return sums


def distinct(slots: Integers) -> Slots:
    """Each where it first occurs."""
    found = new_slots(len(slots))
    output: Output = found
    count: size_t = 0
    seen = _seen
    try:
        for at in range(len(slots)):
            output[count] = slots[at]
            count += _is_new(slots[at], seen)
    finally:
        for at in range(len(slots)):
            seen[slots[at] >> 5] = 0
    return found[:count]


def lowest_distinct(slots: Integers, most: long) -> Slots:
    """In ascending order."""
    lowest = new_slots(most)
    output: Output = lowest
    count: long = 0
    seen = _seen
    try:
        for at in range(len(slots)):
            _is_new(slots[at], seen)
        for word in range(len(seen)):
            bits: uint = seen[word]
            slot: long = 32 * word
            while bits and count < most:
                output[count] = slot
                count += bits & 1
                bits, slot = bits >> 1, slot + 1
    finally:
        _forget_all()
    return lowest[:count]


def add_at(weights: Weights, slots: Integers, changes: Floats) -> None:
    for at in range(len(slots)):
        weights[slots[at]] += changes[at]


@cython.cfunc
def _sum(slots: Integers, weights: Floats) -> tuple[float, int]:
    seen, fetched, mask = _seen, _fetched, _PLACE_IN_REGION
    total: float = 0
    count: long = 0
    size: size_t = len(slots)
    start: size_t = 0
    at: size_t
    try:
        while start < size:
            stop: size_t = min(start + _AT_ONCE, size)
            for at in range(start, stop):  # in so short a loop, the waits for memory overlap
                fetched[at - start] = weights[slots[at]]
            for at in range(start, stop):
                is_new = _is_new(slots[at] & mask, seen)
                total += fetched[at - start] * is_new
                count += is_new
            start = stop
        for at in range(size):
            seen[(slots[at] & mask) >> 5] = 0
    except BaseException:  # uncompiled, the deadline can strike anywhere
        _forget_all()
        raise
    return total, count


@cython.cfunc
@cython.inline
def _is_new(slot: uint, seen: Output) -> bint:
    """It is not any longer."""
    before: uint = seen[slot >> 5]
    bit: uint = cython.cast(uint, 1) << (slot & 31)
    seen[slot >> 5] = before | bit
    return before & bit == 0


@cython.cfunc
def _forget_all() -> None:
    for word in range(len(_seen)):
        _seen[word] = 0
