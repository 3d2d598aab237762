"""What the sources hold, and whether they can be read. Nothing is learnt or stored."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

from spamd.config.training import Training
from spamd.mailboxes.disk import LooseFiles
from spamd.mailboxes.exclusions import Exclusions
from spamd.mailboxes.folder import Folder, Role, SourceError
from spamd.mailboxes.imap import Connections
from spamd.mailboxes.paths import Skip
from spamd.mailboxes.plan import plan_folders, sources_by_role

_ENOUGH = 1000
"""An mbox has to be read to be counted, so the count stops here."""
_BYTES_OF_A_MESSAGE = 1 << 20


@dataclass(slots=True)
class Holding:
    role: Role
    source: str
    folders: list[str] = field(default_factory=list)
    messages: int = 0
    has_more: bool = False
    faults: list[Skip] = field(default_factory=list)

    def __str__(self) -> str:
        folders = f"{len(self.folders):,} folder{'' if len(self.folders) == 1 else 's'}"
        return f"{'over ' if self.has_more else ''}{self.messages:,} messages in {folders}"


def survey(training: Training) -> list[Holding]:
    holdings = {
        (role, source): Holding(role, source)
        for role, sources in sources_by_role(training).items()
        for source in sources
    }

    def on_skip(role: Role, source: str, skip: Skip) -> None:
        if skip.is_failure:
            holdings[role, source].faults.append(skip)

    excluded = Exclusions(training.exclude)
    with closing(Connections(training.imap)) as connections:
        for folder in plan_folders(training, connections, on_skip):
            origin = folder.origin
            if not excluded.cover(origin):
                for skip in _look_into(folder, holdings[origin.role, origin.source]):
                    on_skip(origin.role, origin.source, skip)
    return list(holdings.values())


def _look_into(folder: Folder, holding: Holding) -> Iterator[Skip]:
    holding.folders.append(folder.origin.location)
    try:
        handles = [each.handle for each in folder.listing().values()]
        if isinstance(folder, LooseFiles):
            room = max(_ENOUGH - holding.messages, 1)
            tried = [each for _, each in islice(folder.read(handles, _BYTES_OF_A_MESSAGE), room)]
            holding.messages += sum(not isinstance(each, Skip) for each in tried)
            holding.has_more |= holding.messages >= _ENOUGH
        else:
            tried = [each for _, each in folder.read(handles[:1], _BYTES_OF_A_MESSAGE)]
            holding.messages += len(handles)
    except SourceError as error:
        tried = [Skip(folder.origin.location, str(error), is_failure=True)]
    yield from (each for each in tried if isinstance(each, Skip))
