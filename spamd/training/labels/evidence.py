"""What one observation is worth, taken by itself."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from spamd.training.store.fits import Label
from spamd.training.store.observations import Observation

Basis = Literal[
    "given", "correction", "sorted", "inbox", "verdict", "collected", "waiting", "unused"
]
"""In order of rank. "sorted" is mail in Junk that we had not scored."""

DELIBERATE: frozenset[Basis] = frozenset(("given", "correction", "sorted"))
_WORTH: dict[Basis, tuple[float, float]] = {
    "given": (1, 0.05),
    "correction": (1, 0.03),
    "sorted": (0.5, 0.05),
    "inbox": (0.5, 0.2),
    "verdict": (0.5, 0.05),
    "collected": (0.5, 0.2),
    "waiting": (0, 0),
    "unused": (0, 0),
}
"""The weight, and the chance that the label is wrong. Chosen by bench/simulation.py."""
_IN_JUNK: dict[str, Basis] = {"spam": "verdict", "ham": "correction"}


class Evidence(Struct, gc=False):
    seen: Observation
    basis: Basis
    full_weight: float
    doubt: float
    say: float = 1.0
    """The share of its full weight that it is allowed."""
    is_at_odds: bool = False
    """Whether that is so low because its user reports mail that the others keep."""

    @property
    def weight(self) -> float:
        """0 for what is not learnt."""
        return self.full_weight * self.say

    @property
    def leaning(self) -> bool | None:
        """Whether it is spam, or will count as that once it has waited."""
        return None if self.basis == "unused" else bool(self.seen.is_spam)

    @property
    def is_independent(self) -> bool:
        """Whether the label owes nothing to a verdict of ours."""
        return self.basis in DELIBERATE or (self.basis == "inbox" and self.seen.verdict == "none")

    def discard(self) -> None:
        self.basis, self.full_weight = "unused", 0


def learnt_from(evidence: Iterable[Evidence]) -> list[Label]:
    return [
        Label(each.seen.sample, bool(each.seen.is_spam), each.weight, each.doubt)
        for each in evidence
        if each.weight
    ]


def weigh(seen: Observation, now: float, grace: float, *, is_rescued: bool) -> Evidence:
    basis = _basis(seen, is_rescued)
    if basis in ("inbox", "verdict", "collected") and not seen.is_founding:
        due = seen.arrived + grace
        if seen.left_at is not None and seen.left_at < due:
            basis = "unused"  # people delete spam and ham alike
        elif now < due:
            basis = "waiting"
    return Evidence(seen, basis, *_WORTH[basis])


def _basis(seen: Observation, is_rescued: bool) -> Basis:
    if seen.role in ("given", "collected"):
        return "given" if seen.role == "given" else "collected"
    if seen.role == "reports" or seen.was_moved or is_rescued:
        return "correction"
    if seen.is_spam:
        return _IN_JUNK.get(seen.verdict, "sorted")
    # Flagged mail in an inbox is caught spam that no rule filed, or ham that nobody could rescue.
    return "inbox" if seen.verdict in ("ham", "none") else "unused"
