"""Read what is new in the configured folders, and notice what has gone."""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from msgspec.structs import astuple, replace

from spamd.config.settings import Settings
from spamd.mail.canonical import bytes_needed
from spamd.mailboxes.folder import STAMP, Folder, SourceError
from spamd.mailboxes.paths import Skip
from spamd.mailboxes.reading import Message
from spamd.training.intake.recorder import Place, Recorder
from spamd.training.intake.tally import Tally
from spamd.training.store.folders import NO_MESSAGE, KnownFolder
from spamd.training.store.session import Store

_LEAST_RENAMED = 5
_TOO_OLD = "older than the newest training.max_samples messages"


@dataclass(slots=True)
class _Changes:
    folder: Folder
    place: Place
    new: dict[str, bytes]
    """The key of each handle."""
    gone: set[bytes]
    known: int


class FolderIntake:
    def __init__(self, store: Store, settings: Settings, recorder: Recorder, tally: Tally) -> None:
        self._store = store
        self._settings = settings
        self._recorder = recorder
        self._tally = tally
        self._changes: list[_Changes] = []
        self._departures: list[tuple[KnownFolder, set[bytes], set[bytes]]] = []  # keys, messages
        self._emptied_junk: set[str] = set()

    def survey(self, folder: Folder, place: Place) -> None:
        keys = self._store.folders.keys(place.folder)
        try:
            listing = folder.listing()
            if not keys.keys() <= listing.keys():  # a listing can miss a file that is being renamed
                listing |= folder.listing()
        except SourceError as error:
            self._fail(folder, str(error))
            return
        new = {handle: key for key, handle in listing.items() if key not in keys}
        gone = self.note_gone(place.folder, keys.keys() - listing.keys(), len(keys))
        known = sum(count for key, count in keys.items() if key in listing)
        self._changes.append(_Changes(folder, place, new, gone, known))

    def note_gone(self, folder: KnownFolder, keys: Set[bytes], of: int) -> set[bytes]:
        """The files stay on record until all is read, to show where mail has come from."""
        origin, gone = folder.origin, set(keys)
        messages = self._store.folders.mark_gone(folder, gone, is_gone=True)
        self._departures.append((folder, gone, messages))
        if origin.role == "reports":
            self._recorder.left_reports |= messages
        if origin.role == "spam" and len(gone) == of >= _LEAST_RENAMED:
            self._emptied_junk.add(origin.user)
        return gone

    def count_new(self) -> int:
        return sum(len(changes.new) for changes in self._changes)

    def read(self, on_progress: Callable[[float], None]) -> None:
        for role in ("ham", "spam"):
            self._pass_over_oldest(
                [each for each in self._changes if each.folder.origin.role == role]
            )
        for changes in self._changes:
            origin = changes.folder.origin
            self._tally.of(origin.role, origin.source).known += changes.known
            if origin.role == "ham" and origin.user in self._emptied_junk:
                changes.place = replace(
                    changes.place, is_old_junk=not changes.place.folder.last_read
                )
            if changes.new:
                self._read_new(changes, on_progress)
        for folder, keys, _ in self._departures:
            self._store.folders.remove_files(folder, keys)
        for folder, _, messages in self._departures:
            self._note_departures(folder, messages)
        self._store.folders.mark_read(self.folders_read(), self._store.now)

    def folders_read(self) -> list[KnownFolder]:
        return [changes.place.folder for changes in self._changes]

    def _note_departures(self, folder: KnownFolder, messages: set[bytes]) -> None:
        store, origin = self._store, folder.origin
        for message in messages:
            seen = store.observations.get(message, origin.user)
            is_here = origin.role in store.folders.holdings(message, origin.user).staying
            if seen and seen.role == origin.role and not is_here:
                store.observations.put(replace(seen, left_at=folder.last_read))

    def _keep(self, changes: _Changes, keys: Set[bytes]) -> None:
        self._store.folders.mark_gone(changes.place.folder, keys, is_gone=False)
        changes.gone -= keys

    def _pass_over_oldest(self, group: Sequence[_Changes]) -> None:
        """Years of mail need not be parsed, only to be dropped for being over the cap."""
        limit = self._settings.training.max_samples
        if sum(len(changes.new) for changes in group) <= limit:
            return
        times = [self._arrivals(changes) for changes in group]
        newest = heapq.nlargest(limit, (time for each in times for time in each.values()))
        for changes, arrivals in zip(group, times, strict=True):
            for handle in [h for h, time in arrivals.items() if time < newest[-1]]:
                self._recorder.skip(changes.place, Skip(handle, _TOO_OLD), quietly=True)
                self._store.folders.add_file(
                    changes.place.folder, changes.new.pop(handle), NO_MESSAGE
                )

    def _arrivals(self, changes: _Changes) -> dict[str, float]:
        if changes.place.folder.last_read:  # old mail that turns up here has been moved: read it
            return {}
        try:
            return changes.folder.arrivals(list(changes.new))
        except SourceError:
            return {}  # reading it will name the cause

    def _read_new(self, changes: _Changes, on_progress: Callable[[float], None]) -> None:
        max_bytes = bytes_needed(self._settings.scan.limit_bytes)
        unread: Counter[str] = Counter()
        try:
            for handle, found in changes.folder.read(sorted(changes.new), max_bytes):
                on_progress(found.share if isinstance(found, Message) else 1)
                if isinstance(found, Skip) and not found.is_lasting:
                    self._postpone(changes, handle, found)
                    unread[found.cause] += found.is_failure
                    continue
                place, recorder = changes.place, self._recorder
                entry = (
                    recorder.skip(place, found)
                    if isinstance(found, Skip)
                    else recorder.record(found, place)
                )
                if entry:
                    self._store.folders.add_file(place.folder, changes.new[handle], *astuple(entry))
        except SourceError as error:
            self._keep(changes, set(changes.gone))
            self._fail(changes.folder, str(error))
        if unread.total() == len(changes.new) + changes.known:
            self._fail(
                changes.folder, f"none of its files can be read: {unread.most_common(1)[0][0]}"
            )

    def _postpone(self, changes: _Changes, handle: str, skip: Skip) -> None:
        """The next run tries again. Until then, an mbox is taken to hold what it did."""
        key = changes.new[handle]
        self._store.folders.remove_files(changes.place.folder, [key])
        if STAMP in key:
            name = key.partition(STAMP)[0] + STAMP
            self._keep(changes, {old for old in changes.gone if old.startswith(name)})
        if skip.is_failure:  # or it was only renamed since the listing
            self._recorder.skip(changes.place, replace(skip, is_failure=False))

    def _fail(self, folder: Folder, cause: str) -> None:
        origin = folder.origin
        self._tally.skip(origin.role, origin.source, Skip(origin.location, cause, is_failure=True))
