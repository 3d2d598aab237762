"""An explanation: the parts of a score, gathered into phrases and groups."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from spamd.classify.model import Model
from spamd.classify.readings import Kind
from spamd.classify.rows import Group, strongest

Source = Literal["word", "header", "domain", "other"]


class Part(Struct):
    kind: Source
    text: str
    log_odds: float
    spam: int | None
    """Its count in the samples. None where the model keeps none."""
    ham: int | None


class Phrase(Struct):
    """Parts that a reader takes as one: a sentence, a header field, a domain."""

    group: Group
    text: str
    log_odds: float
    strongest: Part
    """Of its parts, the one that pulls furthest in the same direction."""


@dataclass(frozen=True, slots=True)
class Explanation:
    log_odds: float
    reading: Kind
    parts: list[Part]
    """The most like spam first. They add up to the log-odds."""
    phrases: list[Phrase]
    """So do these."""
    pieces: list[tuple[str, float]]
    """The subject and the text that were read, as words with what each adds there."""

    def subtotals(self) -> dict[Group, float]:
        """The most like spam first."""
        totals: dict[Group, float] = defaultdict(float)
        for phrase in self.phrases:
            totals[phrase.group] += phrase.log_odds
        return dict(sorted(totals.items(), key=lambda total: -total[1]))

    def strongest(self, count: int, group: Group | None = None) -> list[Phrase]:
        """So many that speak most for spam, and then as many for ham."""
        return strongest([each for each in self.phrases if group in (None, each.group)], count)


class Ledger:
    def __init__(self, model: Model) -> None:
        self._parts: dict[tuple[Source, str], Part] = {}
        self._phrases: dict[tuple[Group, str], list[tuple[float, Part]]] = defaultdict(list)
        self._table = model.table

    def part(self, kind: Source, text: str, slot: int | None = None) -> Part:
        part = self._parts.setdefault((kind, text), Part(kind, text, 0.0, None, None))
        if slot is not None and part.spam is None:
            part.spam, part.ham = self._table.spam[slot], self._table.ham[slot]
        return part

    def add(self, group: Group, phrase: str, part: Part, log_odds: float) -> None:
        part.log_odds += log_odds
        self._phrases[group, phrase].append((log_odds, part))

    def add_other(self, group: Group, text: str, log_odds: float) -> None:
        self.add(group, text, self.part("other", text), log_odds)

    def close(self, log_odds: float, reading: Kind, pieces: list[tuple[str, float]]) -> Explanation:
        phrases = []
        for (group, text), shares in self._phrases.items():
            total = sum(share for share, _ in shares)
            _, part = (max if total > 0 else min)(shares, key=lambda share: share[0])
            phrases.append(Phrase(group, text, total, part))
        parts = sorted(self._parts.values(), key=lambda part: -part.log_odds)
        phrases.sort(key=lambda phrase: -phrase.log_odds)
        return Explanation(log_odds, reading, parts, phrases, pieces)
