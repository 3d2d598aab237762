"""Text features: every run of four bytes. They need no word splitter, so suit any language."""

import sys

import cython
from cython import long, size_t, uchar, uint

from spamd.classify.folding import folded
from spamd.classify.table import Slots, new_slots

if cython.compiled:
    Integers = cython.typedef(uint[::1])
else:
    from spamd.classify.table import Integers

OPENING_GRAMS = 550
"""The subject and the first lines say what a message wants. The rest is often quoted."""
MARK = b"\xff^ "
"""Stands before a text and after it, so its ends have 4-grams of their own. UTF-8 has no 0xFF."""


def marked_text(text: bytes) -> bytes:
    """Folded, and between marks. `text` must end in a blank."""
    return b"".join((MARK, folded(text), MARK))


def gram_slots(marked: bytes, region: range, most: long = sys.maxsize) -> Slots:
    """Those of its first `most` 4-grams, in order. The region's size is a power of two."""
    slots = new_slots(min(len(marked) - 3, most))
    output: Integers = slots
    first_slot: uint = region.start
    shift: uint = 33 - len(region).bit_length()
    gram: uint = int.from_bytes(marked[:3], "little") << 8
    multiplier: uint = 0x9E3779B1  # 2**32 / golden ratio: Fibonacci hashing
    low_32_bits: uint = 0xFFFFFFFF
    at: size_t
    byte: uchar
    for at, byte in enumerate(marked[3 : 3 + len(slots)]):
        gram = gram >> 8 | cython.cast(uint, byte) << 24
        output[at] = first_slot + ((gram * multiplier & low_32_bits) >> shift)
    return slots
