"""Find the passage of a text that looks most like spam. No text around it can lower its score."""

from cython import long
from cython.cimports.libc.math import sqrt
from msgspec import Struct

from spamd.classify.sums import block_sums
from spamd.classify.table import Floats, Integers

BLOCK_GRAMS = 200
"""A 4-gram counts once in a block, so a line of dashes or a repeated word adds little."""
_BLOCKS_A_PASSAGE = 3
_PADDING = 100
"""Added to a passage's count of 4-grams, so that a few words alone are weak evidence."""


class Passage(Struct, frozen=True, gc=False):
    score: float
    first_block: int
    scale: float
    """What each of its 4-grams counts."""

    def blocks(self) -> list[slice]:
        """Of the text's 4-grams. Those that a short text lacks are empty."""
        numbers = range(self.first_block, self.first_block + _BLOCKS_A_PASSAGE)
        return [slice(each * BLOCK_GRAMS, (each + 1) * BLOCK_GRAMS) for each in numbers]


def worst_passage(slots: Integers, weights: Floats) -> Passage:
    """`slots` are those of a text's 4-grams, in order."""
    blocks: list[tuple[float, int]] = block_sums(slots, weights, BLOCK_GRAMS)
    length: long = min(_BLOCKS_A_PASSAGE, len(blocks))
    worst, worst_score = None, 0.0
    for first in range(len(blocks) - length + 1):
        total: float = 0
        count: long = _PADDING
        for number in range(first, first + length):
            total += blocks[number][0]
            count += blocks[number][1]
        scale: float = 1 / sqrt(count)
        if worst is None or total * scale > worst_score:
            worst_score = total * scale
            worst = Passage(worst_score, first, scale)
    assert worst is not None
    return worst
