"""Add up the weights of some slots. However often a slot occurs, it counts once."""

import cython
from cython import bint, long, size_t, uint

from spamd.classify.table import SLOTS, Slots, new_slots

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


def block_sums(slots: Integers, weights: Floats, block: size_t) -> list[tuple[float, int]]:
    """For each run of `block` slots: the sum of its distinct slots' weights, and their number."""
    sums = []
    seen = _seen
    start: size_t = 0
    at: size_t
    try:
        while start < len(slots):
            stop: size_t = min(start + block, len(slots))
            total: float = 0
            count: long = 0
            for at in range(start, stop):
                is_new = _is_new(slots[at], seen)
                total += weights[slots[at]] * is_new
                count += is_new
            for at in range(start, stop):
                seen[slots[at] >> 5] = 0
            sums.append((total, count))
            start = stop
    except BaseException:  # the deadline can strike anywhere
        _forget_all()
        raise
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
        for at in range(len(slots)):
            seen[slots[at] >> 5] = 0
    except BaseException:
        _forget_all()
        raise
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
