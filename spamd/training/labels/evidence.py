"""What one observation is worth, taken by itself."""

from typing import Literal

from msgspec import Struct

from spamd.training.store.observations import Observation

Basis = Literal[
    "given", "correction", "sorted", "inbox", "verdict", "collected", "waiting", "unused"
]
"""In order of rank. "sorted" is mail in Junk that we had not scored."""

DELIBERATE: frozenset[Basis] = frozenset(("given", "correction", "sorted"))
WEIGHTS: dict[Basis, float] = {
    "given": 1,
    "correction": 1,
    "sorted": 0.5,
    "inbox": 0.5,
    "verdict": 0.25,
    "collected": 0.25,
    "waiting": 0,
    "unused": 0,
}


_IN_JUNK: dict[str, Basis] = {"spam": "verdict", "ham": "correction"}


class Evidence(Struct, gc=False):
    seen: Observation
    basis: Basis
    weight: float

    @property
    def leaning(self) -> bool | None:
        """Whether it is spam, or will count as that once it has waited."""
        return None if self.basis == "unused" else bool(self.seen.is_spam)

    @property
    def is_independent(self) -> bool:
        """Whether the label owes nothing to a verdict of ours."""
        return self.basis in DELIBERATE or (self.basis == "inbox" and self.seen.verdict == "none")

    def discard(self) -> None:
        self.basis, self.weight = "unused", 0


def weigh(seen: Observation, now: float, grace: float, *, is_rescued: bool) -> Evidence:
    basis = _basis(seen, is_rescued)
    if basis in ("inbox", "verdict", "collected") and not seen.is_founding:
        due = seen.arrived + grace
        if seen.left_at is not None and seen.left_at < due:
            basis = "unused"  # people delete spam and ham alike
        elif now < due:
            basis = "waiting"
    return Evidence(seen, basis, WEIGHTS[basis])


def _basis(seen: Observation, is_rescued: bool) -> Basis:
    if seen.role in ("given", "collected"):
        return "given" if seen.role == "given" else "collected"
    if seen.role == "reports" or seen.was_moved or is_rescued:
        return "correction"
    if seen.is_spam:
        return _IN_JUNK.get(seen.verdict, "sorted")
    # Flagged mail in an inbox is caught spam that no rule filed, or ham that nobody could rescue.
    return "inbox" if seen.verdict in ("ham", "none") else "unused"
