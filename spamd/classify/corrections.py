"""Teach a fitted model a few more messages, by the least change to its weights.

This is a support vector machine that starts from the model's weights, solved by coordinate ascent.
Each lesson must reach its side by a margin, and other mail, the guards, must stay where it is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from spamd.classify.examples import Extract
from spamd.classify.features import Weighed, weigh
from spamd.classify.grams import gram_slots
from spamd.classify.model import Corrections, Model
from spamd.classify.odds import log_odds_of
from spamd.classify.readings import PASSAGE, SURE_ALONE, Reading
from spamd.classify.sums import distinct
from spamd.classify.table import SLOTS, TEXT, Floats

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
    return Corrections(model.id, len(lessons), slots.data, changes[slots].data)


def scores_of(
    model: Model, extracts: Sequence[Extract], corrections: Corrections | None = None
) -> NDArray[np.float64]:
    """Their log-odds."""
    weights = model.table.weights
    if corrections:
        weights = np.array(weights).data
        corrections.apply(weights)
    return np.array([model.scale.highest(_weighed(each, weights).sums)[0] for each in extracts])


def _weighed(extract: Extract, weights: Floats) -> Weighed:
    slots, ends = extract.slots, accumulate(extract.sizes, initial=0)
    groups = [slots[start:stop] for start, stop in pairwise(ends)]
    return weigh(groups, gram_slots(extract.text, TEXT), weights)


def _demands(
    model: Model, extract: Extract, goals: tuple[float, ...], most_gain: float
) -> Iterator[_Demand]:
    """The first goal is for the whole. A second one is for all other readings."""
    sign = 1 if extract.is_spam else -1
    spam, ham = np.asarray(model.table.spam), np.asarray(model.table.ham)
    weighed = _weighed(extract, model.table.weights)
    whole, *others = model.scale.readings
    for goal, readings in zip(goals, ([whole], others), strict=False):
        for reading in readings:
            slots, values = _vector(extract, weighed, reading)
            values *= sign
            step = values / (1 + spam[slots] + ham[slots]).astype(np.float32) ** _RARITY
            unit_step = (step / (step @ values)).astype(np.float32)
            gain = sign * (goal - reading.evidence(weighed.sums))
            yield _Demand(slots, values, unit_step, min(gain, most_gain))


def _vector(
    extract: Extract, weighed: Weighed, reading: Reading
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The slots that the reading takes, and what a weight counts in each."""
    values = np.multiply(weighed.scales, reading.factors[:PASSAGE]).repeat(extract.sizes)
    slots = np.asarray(extract.slots)[: len(values)]
    if factor := reading.factors[PASSAGE]:
        in_order = gram_slots(extract.text, TEXT)
        blocks = b"".join([distinct(in_order[block]) for block in weighed.passage.blocks()])
        in_passage, times = np.unique(np.frombuffer(blocks, np.uint32), return_counts=True)
        values = np.append(values, times * (weighed.passage.scale * factor))
        slots = np.append(slots, in_passage)
    is_read = values != 0  # no reading takes both the text and its passage
    return slots[is_read].astype(np.intp), values[is_read].astype(np.float32)


def _meet(demand: _Demand, changes: NDArray[np.float32]) -> bool:
    """Whether that took a change. A demand that is more than met takes its own pull back."""
    missing = demand.gain - float(changes[demand.slots] @ demand.values)
    more = min(max(missing, -demand.pull), _MAX_PULL - demand.pull)
    if abs(more) < _SETTLED:
        return False
    changes[demand.slots] += np.float32(more) * demand.step
    demand.pull += more
    return True
