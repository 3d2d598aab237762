"""Teach a fitted model a few more messages, by the least change to its weights.

This is a support vector machine that starts from the model's weights, solved by coordinate ascent.
Each lesson must reach its side by a margin, and other mail, the guards, must stay where it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spamd.classify.examples import Extract
from spamd.classify.features import group_scales
from spamd.classify.model import Corrections, Model
from spamd.classify.odds import log_odds_of
from spamd.classify.table import SLOTS

# All in log-odds.
_ABOVE_THE_TAG = 2.0
"""For reported spam, so that the rest of its wave, with other names and links, is flagged too."""
_SURELY_HAM = -4.0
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
    goals = {True: min(log_odds_of(tag), 15) + _ABOVE_THE_TAG, False: -_SURELY_HAM}
    guarded = {True: goals[True], False: -_GUARDED_HAM}
    demands = [_demand(model, each, goals[each.is_spam], np.inf) for each in lessons]
    demands += [_demand(model, each, guarded[each.is_spam], -_GUARD_SLACK) for each in guards]
    changes = np.zeros(SLOTS, np.float32)
    for _ in range(_MAX_PASSES):
        if not sum(_meet(demand, changes) for demand in demands):
            break
    slots = changes.nonzero()[0].astype(np.uint32)
    return Corrections(model.id, len(lessons), slots, changes[slots])


def scores_of(
    model: Model, extracts: Sequence[Extract], corrections: Corrections | None = None
) -> NDArray[np.float64]:
    """Their log-odds, as they are shown."""
    weights = model.table.weights
    if corrections:
        weights = weights.copy()
        weights[corrections.slots] += corrections.changes
    sums = [weights[slots] @ values for slots, values in map(_vector, extracts)]
    return np.array(sums, np.float64) + model.summary.prior_log_odds


def _vector(extract: Extract) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    sizes = np.array(extract.sizes)
    values = group_scales(sizes).astype(np.float32).repeat(sizes)
    return extract.slots[: len(values)].astype(np.intp), values


def _demand(model: Model, extract: Extract, goal: float, most_gain: float) -> _Demand:
    table, sign = model.table, 1 if extract.is_spam else -1
    slots, values = _vector(extract)
    margin = sign * (float(table.weights[slots] @ values) + model.summary.prior_log_odds)
    values *= sign
    step = values / (1 + table.spam[slots] + table.ham[slots]).astype(np.float32) ** _RARITY
    unit_step = (step / (step @ values)).astype(np.float32)
    return _Demand(slots, values, unit_step, min(goal - margin, most_gain))


def _meet(demand: _Demand, changes: NDArray[np.float32]) -> bool:
    """Whether that took a change. A demand that is more than met takes its own pull back."""
    missing = demand.gain - float(changes[demand.slots] @ demand.values)
    more = min(max(missing, -demand.pull), _MAX_PULL - demand.pull)
    if abs(more) < _SETTLED:
        return False
    changes[demand.slots] += np.float32(more) * demand.step
    demand.pull += more
    return True
