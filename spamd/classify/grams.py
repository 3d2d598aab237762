"""Text features: every run of four bytes. They need no word splitter, so suit any language."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.classify.folding import folded
from spamd.classify.table import HEADING, OPENING, SENDER, TEXT, Slots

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
    letters: NDArray[np.uint8]
    """Those that are kept."""

    def text(self, number: int) -> bytes:
        """One folded text, between its marks."""
        return self.letters[self.marks[number] : self.marks[number + 1] + len(MARK)].tobytes()


def grams_of(texts: list[str]) -> Grams:
    """Each text must end in a blank."""
    joined = MARK.join([b"", *(folded(text).encode() for text in texts), b"."])
    letters = np.frombuffer(joined.translate(_BLANKS), np.uint8)
    # No byte is now below a blank, so only two blanks "or" to a blank: one of each run stays.
    kept = (letters[:-1] | letters[1:]) != _SPACE
    letters = letters[:-1][kept]
    return Grams(_hashes(letters), (letters == MARK[0]).nonzero()[0], kept, letters)


def _hashes(letters: NDArray[np.uint8]) -> Slots:
    hashes: Slots = np.ndarray(len(letters) - 3, _GRAM, letters, 0, (1,)).astype(np.uint32)
    hashes *= _MULTIPLIER
    return hashes


def text_slots(text: bytes | memoryview) -> Slots:
    """Of `Grams.text`, in order."""
    return slots_in(TEXT, _hashes(np.frombuffer(text, np.uint8)))


def slots_in(region: range, hashes: Slots) -> Slots:
    slots: Slots = hashes >> np.uint32(33 - len(region).bit_length())
    slots += np.uint32(region.start)
    return slots


def gram_slots(bases: Slots, grams: Grams) -> list[Slots]:
    """Of the messages' texts, then their headings, then their senders; each added to its base."""
    hashes, count = grams.hashes, len(bases)
    bounds, sizes = grams.marks.tolist(), grams.marks[1:] - grams.marks[:-1]
    openings = [hashes[start:stop][:OPENING_GRAMS] for start, stop in pairwise(bounds[: count + 1])]
    found = [slots_in(OPENING, np.concatenate(openings))]
    found[0] += bases.repeat(np.minimum(sizes[:count], OPENING_GRAMS))
    for region, first in ((TEXT, 0), (HEADING, count), (SENDER, 2 * count)):
        found.append(slots_in(region, hashes[bounds[first] : bounds[first + count]]))
        found[-1] += bases.repeat(sizes[first : first + count])
    return found
