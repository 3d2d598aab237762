"""Find the passage of a text that looks most like spam. No text around it can lower its score."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.classify.table import Slots

BLOCK_GRAMS = 200
"""A 4-gram counts once in a block, so a line of dashes or a repeated word adds little."""
_BLOCKS_A_PASSAGE = 3
_PADDING = 100
"""Added to a passage's count of 4-grams, so that a few words alone are weak evidence."""

WeightsOf = Callable[[Slots], NDArray[np.float32]]


class Passages(NamedTuple):
    """The worst one of each text."""

    scores: NDArray[np.float64]
    starts: NDArray[np.intp]
    """Counted in 4-grams, from the beginning of its own text."""
    scales: NDArray[np.float64]
    """What each of its 4-grams counts."""


def worst_passages(slots: Slots, bounds: NDArray[np.intp], weights_of: WeightsOf) -> Passages:
    """`slots` are those of some texts' 4-grams in order. The texts lie between the `bounds`."""
    counts = -((bounds[:-1] - bounds[1:]) // BLOCK_GRAMS)
    firsts = counts.cumsum() - counts
    numbers = np.arange(counts.sum())
    starts = (numbers - firsts.repeat(counts)) * BLOCK_GRAMS
    by_block = _block_sums(
        _blocks(slots, starts + bounds[:-1].repeat(counts), bounds[1:].repeat(counts)), weights_of
    )

    blocks_left = (firsts + counts).repeat(counts) - numbers
    totals = by_block.copy()
    for later in range(1, _BLOCKS_A_PASSAGE):
        totals[:, :-later] += by_block[:, later:] * (blocks_left[:-later] > later)
    scales = (totals[1] + _PADDING) ** -0.5
    is_full = (blocks_left >= _BLOCKS_A_PASSAGE) | (starts == 0)
    scores = np.where(is_full, totals[0] * scales, -np.inf)
    worst = np.lexsort((-scores, firsts.repeat(counts)))[firsts]
    return Passages(scores[worst], starts[worst], scales[worst])


def worst_passage(slots: Slots, weights_of: WeightsOf) -> tuple[NDArray[np.intp], float]:
    """Of one text: the places of the 4-grams that count in it, and what each counts."""
    found = worst_passages(slots, np.array([0, len(slots)]), weights_of)
    starts = found.starts[0] + BLOCK_GRAMS * np.arange(_BLOCKS_A_PASSAGE)
    firsts = [at + np.unique(slots[at : at + BLOCK_GRAMS], return_index=True)[1] for at in starts]
    return np.concatenate(firsts), float(found.scales[0])


def _blocks(slots: Slots, starts: NDArray[np.intp], text_ends: NDArray[np.intp]) -> Slots:
    """A sorted row for each. A text's last block is filled up with its last 4-gram."""
    places = np.add.outer(starts, np.arange(BLOCK_GRAMS))
    blocks = slots.take(np.minimum(places, text_ends[:, None] - 1, out=places))
    blocks.sort()
    return blocks


def _block_sums(blocks: Slots, weights_of: WeightsOf) -> NDArray[np.float64]:
    """Two rows: the weights of each block's distinct 4-grams, and their number."""
    is_new = np.ones(blocks.shape, np.bool_)
    np.not_equal(blocks[:, 1:], blocks[:, :-1], out=is_new[:, 1:])
    weights = weights_of(blocks)
    weights *= is_new
    return np.stack((weights.sum(1, np.float64), is_new.sum(1)))
