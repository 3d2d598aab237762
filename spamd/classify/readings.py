"""How the sums of a message's groups become its log-odds.

A spammer can add harmless text, or copy a newsletter's headers. So beside the sum of everything
there is one that padding cannot lower, one that has no header in it, and one with neither
weakness. Where one of those is sure of spam by itself, the highest counts.
"""

from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify.odds import log_odds_of
from spamd.classify.table import GROUPS

Kind = Literal["whole", "passage", "content", "passage-alone"]
Sums = NDArray[np.float64]
"""A row for each message: a column for each of `GROUPS`, and last the worst passage."""

PASSAGE = len(GROUPS)
SURE_ALONE = log_odds_of(0.95)
"""Below this, a part of the evidence ranks mail worse than all of it does."""


class Reading(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Kind
    factors: tuple[float, ...]
    """One for each column of the sums."""
    offset: float
    slope_above: float
    """Evidence beyond the scale's bend counts by this share."""


class Scale(Struct, frozen=True, forbid_unknown_fields=True):
    readings: tuple[Reading, ...]
    """The whole comes first."""
    bend: float
    """In log-odds. Higher scores rise more slowly, since sites refuse mail by them."""

    def evidence(self, sums: Sums) -> NDArray[np.float64]:
        """A row for each message, and a column for each reading."""
        factors = np.array([reading.factors for reading in self.readings])
        # A matrix product would round differently in batches of different sizes.
        found: NDArray[np.float64] = (sums[:, None, :] * factors).sum(2)
        found += [reading.offset for reading in self.readings]
        return found

    def by_reading(self, sums: Sums) -> NDArray[np.float64]:
        """Log-odds, laid out as the evidence is. A reading that does not count has -inf."""
        evidence = self.evidence(sums)
        others = evidence[:, 1:]
        others[others < SURE_ALONE] = -np.inf
        slopes = np.array([reading.slope_above for reading in self.readings])
        bent: NDArray[np.float64] = self.bend + slopes * (evidence - self.bend)
        return np.minimum(evidence, bent, out=bent)

    def log_odds(self, sums: Sums) -> NDArray[np.float64]:
        highest: NDArray[np.float64] = self.by_reading(sums).max(1)
        return highest

    def evidence_for(self, log_odds: float) -> float:
        """What the whole takes to reach those log-odds."""
        return max(log_odds, self.bend + (log_odds - self.bend) / self.readings[0].slope_above)


def scale_of_features_3(prior_log_odds: float) -> Scale:
    """Such a model has the first five groups, and one sum. It scores until it is rebuilt."""
    factors = (0.7, 1.0, 0.7, 0.8, 5.5)
    padded = factors + (0.0,) * (PASSAGE + 1 - len(factors))
    return Scale((Reading("whole", padded, prior_log_odds, slope_above=1),), bend=0)
