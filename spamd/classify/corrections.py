"""Teach a fitted model a few more messages, by the least change to its weights.

This is a support vector machine that starts from the model's weights, solved by coordinate ascent.
Each lesson must reach its side by a margin, and other mail, the guards, must stay where it is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spamd.classify.examples import Extract
from spamd.classify.features import group_scales
from spamd.classify.grams import text_slots
from spamd.classify.model import Corrections, Model
from spamd.classify.odds import log_odds_of
from spamd.classify.passages import worst_passage
from spamd.classify.readings import PASSAGE, SURE_ALONE, Reading, Sums
from spamd.classify.table import SLOTS

# All in log-odds, before the bend.
_ABOVE_THE_TAG = 2.0
"""For reported spam, so that the rest of its wave, with other names and links, is flagged too."""
_SURELY_HAM = -4.0
_SURELY_HAM_ALONE = -1.0
"""For the readings that take a part of the evidence."""
_GUARDED_HAM_ALONE = SURE_ALONE - 1
_GUARDED_HAM = -2.0
"""A guard may move freely until it is this close to being flagged."""
_GUARD_SLACK = 0.5
_MAX_PULL = 50.0
"""Two messages that are alike and have opposite labels would otherwise pull for ever."""
_SETTLED = 0.01
_MAX_PASSES = 6
_RARITY = 0.25
"""Features that many samples have are moved less, since other mail has them too."""


@dataclass(slots=True)
class _Demand:
    """That one message gains so much, towards its own side."""

    slots: NDArray[np.intp]
    values: NDArray[np.float32]
    """Negative for ham."""
    step: NDArray[np.float32]
    """The change of weights that makes it gain 1."""
    gain: float
    pull: float = 0.0


class _Weighed:
    """One message under some weights."""

    def __init__(self, extract: Extract, weights: NDArray[np.float32]) -> None:
        self._sizes = sizes = np.array(extract.sizes)
        self._scales = group_scales(sizes)
        self._slots = extract.slots[: sizes.sum()]
        in_order = text_slots(extract.text)
        places, self._passage_scale = worst_passage(in_order, weights.take)
        self._passage = in_order[places]
        by_group = np.add.reduceat(weights[self._slots], sizes.cumsum() - sizes, dtype=np.float64)
        passage = weights[self._passage].sum(dtype=np.float64) * self._passage_scale
        self.sums: Sums = np.append(by_group * self._scales, passage)[None]

    def vector(self, reading: Reading) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """The slots that it reads, and what a weight counts in each."""
        values = (self._scales * reading.factors[:PASSAGE]).repeat(self._sizes)
        in_passage, times = np.unique(self._passage, return_counts=True)
        values = np.append(values, times * (self._passage_scale * reading.factors[PASSAGE]))
        is_read = values != 0  # no reading takes both the text and its passage
        slots = np.append(self._slots, in_passage)
        return slots[is_read].astype(np.intp), values[is_read].astype(np.float32)


def corrections_for(
    model: Model, lessons: Sequence[Extract], guards: Sequence[Extract], tag: float
) -> Corrections:
    """`tag` is the threshold that reported spam has to pass."""
    for_spam = model.scale.evidence_for(min(log_odds_of(tag), 15)) + _ABOVE_THE_TAG
    demands: list[_Demand] = []
    for extracts, for_ham, most_gain in (
        (lessons, (_SURELY_HAM, _SURELY_HAM_ALONE), np.inf),
        (guards, (_GUARDED_HAM, _GUARDED_HAM_ALONE), -_GUARD_SLACK),
    ):
        for each in extracts:
            demands += _demands(model, each, (for_spam,) if each.is_spam else for_ham, most_gain)
    changes = np.zeros(SLOTS, np.float32)
    for _ in range(_MAX_PASSES):
        if not sum(_meet(demand, changes) for demand in demands):
            break
    slots = changes.nonzero()[0].astype(np.uint32)
    return Corrections(model.id, len(lessons), slots, changes[slots])


def scores_of(
    model: Model, extracts: Sequence[Extract], corrections: Corrections | None = None
) -> NDArray[np.float64]:
    """Their log-odds."""
    weights = model.table.weights
    if corrections:
        weights = weights.copy()
        weights[corrections.slots] += corrections.changes
    sums = np.array([_Weighed(each, weights).sums[0] for each in extracts])
    return model.scale.log_odds(sums.reshape(-1, PASSAGE + 1))


def _demands(
    model: Model, extract: Extract, goals: tuple[float, ...], most_gain: float
) -> Iterator[_Demand]:
    """The first goal is for the whole. A second one is for all other readings."""
    table, sign = model.table, 1 if extract.is_spam else -1
    weighed = _Weighed(extract, table.weights)
    whole, *others = zip(model.scale.readings, model.scale.evidence(weighed.sums)[0], strict=True)
    for goal, readings in zip(goals, ([whole], others), strict=False):
        for reading, evidence in readings:
            slots, values = weighed.vector(reading)
            values *= sign
            counts = (1 + table.spam[slots] + table.ham[slots]).astype(np.float32)
            step = values / counts**_RARITY
            unit_step = (step / (step @ values)).astype(np.float32)
            yield _Demand(slots, values, unit_step, min(sign * (goal - evidence), most_gain))


def _meet(demand: _Demand, changes: NDArray[np.float32]) -> bool:
    """Whether that took a change. A demand that is more than met takes its own pull back."""
    missing = demand.gain - float(changes[demand.slots] @ demand.values)
    more = min(max(missing, -demand.pull), _MAX_PULL - demand.pull)
    if abs(more) < _SETTLED:
        return False
    changes[demand.slots] += np.float32(more) * demand.step
    demand.pull += more
    return True
