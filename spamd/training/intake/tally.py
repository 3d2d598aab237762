"""Count what a run has found, by source."""

from collections import Counter
from collections.abc import Callable, Set
from dataclasses import dataclass, field

from spamd.config.training import Training
from spamd.mail.printable import printable
from spamd.mailboxes.folder import Role
from spamd.mailboxes.paths import OnSkip, Skip

MAX_NAMED = 100
"""For each source and cause. Further skips are only counted."""


@dataclass(slots=True)
class SourceTally:
    folders: int = 0
    new: int = 0
    relabelled: int = 0
    known: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    revisited: set[bytes] = field(default_factory=set)
    """Of the known: the samples on which this source has said something new."""


class Tally:
    def __init__(self, on_skip: OnSkip, on_problem: Callable[[str], None]) -> None:
        self.sources: dict[tuple[Role, str], SourceTally] = {}
        self.problems: list[str] = []
        self.has_failed = False
        self.out_of_reach: list[str] = []
        """Paths and URLs whose folders may well be there."""
        self._on_skip = on_skip
        self._on_problem = on_problem

    def of(self, role: Role, source: str) -> SourceTally:
        key = role, printable(source)
        if key not in self.sources:
            self.sources[key] = SourceTally()
        return self.sources[key]

    def skip(self, role: Role, source: str, skip: Skip, *, quietly: bool = False) -> None:
        """A failure is a problem too: mail that was asked for is out of reach."""
        skipped = self.of(role, source).skipped
        skipped[skip.cause] += 1
        self.has_failed |= skip.is_failure
        if skip.is_failure:
            self.out_of_reach.append(skip.path)
        if skipped[skip.cause] <= MAX_NAMED and not quietly:
            if skip.is_failure:
                self.problem(skip)
            else:
                self._on_skip(skip)

    def problem(self, skip: Skip) -> None:
        self.has_failed |= skip.is_failure
        self.problems.append(printable(f"{skip.path}: {skip.cause}"))
        self._on_problem(self.problems[-1])

    def is_sound(self, training: Training) -> bool:
        """Whether all could be read, and the sources, if there are any, match something."""
        has_folders = any(source.folders for source in self.sources.values())
        return not self.has_failed and (has_folders or not training.sources)

    def settle(self, turned: Set[bytes]) -> None:
        """Once the labels are derived, tell which of the known samples were relabelled."""
        for source in self.sources.values():
            source.relabelled += len(source.revisited & turned)
            source.known -= len(source.revisited & turned)
