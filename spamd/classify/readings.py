"""How the sums of a message's groups become its log-odds.

A spammer can add harmless text, or copy a newsletter's headers. So beside the sum of everything
there is one that padding cannot lower, one that has no header in it, and one with neither
weakness. Where one of those is sure of spam by itself, the highest counts.
"""

import math
from typing import Literal

from msgspec import Struct

from spamd.classify.odds import log_odds_of
from spamd.classify.table import GROUPS

Kind = Literal["whole", "passage", "content", "passage-alone"]
Sums = list[float]
"""One for each of `GROUPS`, and last that of the worst passage."""

PASSAGE = len(GROUPS)
SURE_ALONE = log_odds_of(0.95)
"""Below this, a part of the evidence ranks mail worse than all of it does."""


class Reading(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Kind
    factors: tuple[float, ...]
    """One for each of the sums."""
    offset: float
    slope_above: float
    """Evidence beyond the scale's bend counts by this share."""

    def evidence(self, sums: Sums) -> float:
        factors: tuple[float, ...] = self.factors
        total: float = 0
        for number in range(len(factors)):
            factor: float = factors[number]
            own_sum: float = sums[number]
            total += own_sum * factor
        return total + self.offset


class Scale(Struct, frozen=True, forbid_unknown_fields=True):
    readings: tuple[Reading, ...]
    """The whole comes first."""
    bend: float
    """In log-odds. Higher scores rise more slowly, since sites refuse mail by them."""

    def highest(self, sums: Sums) -> tuple[float, Reading]:
        """The log-odds, and the reading that gives them."""
        whole = chosen = self.readings[0]
        highest: float = -math.inf
        bend: float = self.bend
        for reading in self.readings:
            evidence: float = reading.evidence(sums)
            slope: float = reading.slope_above
            log_odds: float = min(evidence, bend + slope * (evidence - bend))
            if reading is whole or (evidence >= SURE_ALONE and log_odds > highest):
                highest, chosen = log_odds, reading
        return highest, chosen

    def evidence_for(self, log_odds: float) -> float:
        """What the whole takes to reach those log-odds."""
        return max(log_odds, self.bend + (log_odds - self.bend) / self.readings[0].slope_above)


def scale_of_features_3(prior_log_odds: float) -> Scale:
    """Such a model has the first five groups, and one sum. It scores until it is rebuilt."""
    factors = (0.7, 1.0, 0.7, 0.8, 5.5)
    padded = factors + (0.0,) * (PASSAGE + 1 - len(factors))
    return Scale((Reading("whole", padded, prior_log_odds, slope_above=1),), bend=0)
