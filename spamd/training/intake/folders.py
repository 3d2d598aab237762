"""Compare one user's folders with what they held, and record what is new, marked or gone."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from spamd.mailboxes.folder import STAMP, Folder, Listed, SourceError
from spamd.mailboxes.paths import Skip
from spamd.mailboxes.reading import Message
from spamd.training.intake.recorder import Place, Recorder
from spamd.training.intake.tally import Tally
from spamd.training.store.folders import NO_MESSAGE, File, KnownFolder
from spamd.training.store.session import Store

_TOO_OLD = "older than the newest training.max_samples messages"


@dataclass(frozen=True, slots=True)
class FolderIntake:
    store: Store
    recorder: Recorder
    tally: Tally
    max_bytes: int
    too_old: set[str]
    """The keys, each after its folder's location, of mail that need not be read."""
    advance: Callable[[float], None]

    def take_in(
        self, folders: Sequence[tuple[Folder, Place]], vanished: Sequence[KnownFolder]
    ) -> None:
        """Files that have gone stay on record until all is read, to show where mail came from."""
        gone = [(each, self.store.folders.files(each)) for each in vanished]
        for folder, place in folders:
            try:
                gone.append((place.folder, self._compare(folder, place)))
            except SourceError as error:
                origin = folder.origin
                skip = Skip(origin.location, str(error), is_failure=True)
                self.tally.skip(origin.role, origin.source, skip)
            self.advance(1)
        for known, files in gone:
            self.store.folders.remove_files(known, {file.key for file in files})
        for known, files in gone:
            for message in {file.message for file in files if not file.skipped}:
                self.recorder.note_gone(message, known)

    def _compare(self, folder: Folder, place: Place) -> list[File]:
        """Returns the files that have gone."""
        files, listing = self.store.folders.files(place.folder), folder.listing()
        if any(file.key not in listing for file in files):
            listing |= folder.listing()  # a listing can miss a file that is being renamed
        new, gone, known = dict(listing), [], 0
        for file in files:
            if not (listed := listing.get(file.key)):
                gone.append(file)
                continue
            if STAMP not in file.key and listed.marks != file.marks:
                if self.recorder.needs_sample(file, listed.marks):
                    self.store.folders.remove_files(place.folder, [file.key])
                    continue
                marked = self.recorder.note_marks(file, listed.marks, place)
                self.store.folders.put_file(place.folder, marked)
            new.pop(file.key, None)
            known += not file.skipped
        self.tally.of(folder.origin.role, folder.origin.source).known += known
        place = replace(place, renamed={file.message: file for file in gone})
        postponed = self._read(folder, place, new, has_others=bool(known))
        self.store.folders.mark_read([place.folder], self.store.now)
        # Until an mbox can be read again, it is taken to hold what it did.
        names = tuple(key.partition(STAMP)[0] + STAMP for key in postponed if STAMP in key)
        return [file for file in gone if not file.key.startswith(names)]

    def _read(
        self, folder: Folder, place: Place, new: dict[bytes, Listed], *, has_others: bool
    ) -> list[bytes]:
        """Returns the keys that are left for the next run."""
        folders, recorder = self.store.folders, self.recorder
        keys = {}
        for key, listed in new.items():
            if self.too_old and f"{folder.origin.location} {key!r}" in self.too_old:
                recorder.skip(place, Skip(listed.handle, _TOO_OLD), quietly=True)
                folders.put_file(place.folder, File(key, NO_MESSAGE, _TOO_OLD, marks=listed.marks))
            else:
                keys[listed.handle] = key
        postponed: list[bytes] = []
        denied: Counter[str] = Counter()
        for handle, found in folder.read(sorted(keys), self.max_bytes):
            self.advance(0)
            key, file = keys[handle], None
            if isinstance(found, Message):
                marked = replace(found, marks=found.marks | new[key].marks)
                file = recorder.record(marked, place)
            elif found.is_lasting:
                file = recorder.skip(place, found)
            else:
                postponed.append(key)
                if found.is_failure:  # or it was only renamed since the listing
                    denied[found.cause] += 1
                    recorder.skip(place, replace(found, is_failure=False))
            if file:
                marks = file.marks | new[key].marks
                folders.put_file(place.folder, replace(file, key=key, marks=marks))
        folders.remove_files(place.folder, postponed)
        if denied and denied.total() == len(keys) and not has_others:
            raise SourceError(f"none of its files can be read: {denied.most_common(1)[0][0]}")
        return postponed
