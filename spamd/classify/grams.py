"""Text features: every run of four bytes. They need no word splitter, so suit any language."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.classify.folding import folded
from spamd.classify.table import HEADING, OPENING, TEXT, Slots

OPENING_GRAMS = 550
"""The subject and the first lines say what a message wants. The rest is often quoted."""
MARK = b"\xff^ "
"""Stands before each text and after the last, so no 4-gram spans two. UTF-8 has no byte 0xFF."""

_SPACE = np.uint8(ord(" "))
_BLANKS = bytes.maketrans(bytes(range(_SPACE)), b" " * int(_SPACE))
_GRAM = np.dtype("<u4")
_MULTIPLIER = np.uint32(0x9E3779B1)  # 2**32 / golden ratio: Fibonacci hashing


class Grams(NamedTuple):
    hashes: Slots
    marks: NDArray[np.intp]
    """Where each text's hashes begin, and where the last one's end."""
    kept: NDArray[np.bool_]
    """For each byte of the folded texts and their marks: false for a repeated blank."""


def grams_of(texts: list[str]) -> Grams:
    """Each text must end in a blank."""
    return grams_of_folded(map(folded, texts))


def grams_of_folded(texts: Iterable[str]) -> Grams:
    joined = MARK.join([b"", *map(str.encode, texts), b"."])
    letters = np.frombuffer(joined.translate(_BLANKS), np.uint8)
    # No byte is now below a blank, so only two blanks "or" to a blank: one of each run stays.
    kept = (letters[:-1] | letters[1:]) != _SPACE
    letters = letters[:-1][kept]
    hashes: Slots = np.ndarray(len(letters) - 3, _GRAM, letters, 0, (1,)).astype(np.uint32)
    hashes *= _MULTIPLIER
    return Grams(hashes, (letters == MARK[0]).nonzero()[0], kept)


def slots_in(region: range, hashes: Slots) -> Slots:
    slots: Slots = hashes >> np.uint32(33 - len(region).bit_length())
    slots += np.uint32(region.start)
    return slots


def gram_slots(bases: Slots, headings: list[str], texts: list[str]) -> list[Slots]:
    """The slots of each message's heading, opening and text, each added to its base."""
    hashes, marks, _ = grams_of(headings + texts)
    count, bounds, sizes = len(bases), marks.tolist(), marks[1:] - marks[:-1]
    openings = [hashes[start:stop][:OPENING_GRAMS] for start, stop in pairwise(bounds[count:])]
    found = []
    for region, own, own_sizes in (
        (HEADING, hashes[: bounds[count]], sizes[:count]),
        (OPENING, np.concatenate(openings), np.minimum(sizes[count:], OPENING_GRAMS)),
        (TEXT, hashes[bounds[count] :], sizes[count:]),
    ):
        found.append(slots_in(region, own))
        found[-1] += bases.repeat(own_sizes)
    return found
