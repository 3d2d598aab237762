"""Take in mail that is handed over once: from the command line, and from the daemon's spools."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from msgspec import Struct
from msgspec.structs import replace

from spamd.config.settings import Settings
from spamd.mail.canonical import bytes_needed
from spamd.mail.printable import printable
from spamd.mailboxes.disk import read_files
from spamd.mailboxes.exclusions import Exclusions
from spamd.mailboxes.folder import Origin, Role
from spamd.mailboxes.index import read_index
from spamd.mailboxes.layout import Search
from spamd.mailboxes.names import FolderNames
from spamd.mailboxes.paths import STANDARD_INPUT, MailFile, Skip, list_files, os_skip
from spamd.mailboxes.reading import Message
from spamd.state.spool import COLLECTED, TOLD, Spool, read_told
from spamd.training.events import SYSADMIN, Event, Kind
from spamd.training.intake.copies import Copy
from spamd.training.intake.recorder import Place, Recorder
from spamd.training.intake.tally import Tally
from spamd.training.progress import Progress
from spamd.training.store.forgotten import FORGOTTEN
from spamd.training.store.session import Store

COMMAND_LINE = "the command line"
_SAMPLE_ID = re.compile(r"[0-9a-fA-F]{48}")
_SPOOLS: dict[Spool, tuple[str, Role, str]] = {
    COLLECTED: ("training.collect", "collected", "collected"),
    TOLD: ("spamc.tell", "told", "spamc"),
}
"""Source, role, and the user of mail that names none."""
Spooled = dict[Spool, list[str]]
"""The files that have been taken in."""
_Found = tuple[Place, str, Message | Skip]
"""With the path of its file."""


class Given(Struct, frozen=True):
    """One argument: a path with its label, or an index file with its entries."""

    path: str
    entries: list[tuple[bool, str]]


class Batch(Struct, frozen=True):
    origin: Origin
    is_spam: bool
    files: list[MailFile]


def read_arguments(arguments: Sequence[tuple[str, str]]) -> list[Given]:
    return [
        Given(path, list(read_index(path)) if option == "index" else [(option == "spam", path)])
        for option, path in arguments
    ]


def list_given(given: Sequence[Given], settings: Settings, tally: Tally) -> list[Batch]:
    """Raises OSError for a path that is missing."""

    def on_skip(skip: Skip) -> None:
        tally.skip("given", COMMAND_LINE, skip)

    # A Junk folder that is named as spam is no part of the ham folder around it.
    named: dict[bool, set[str]] = {True: set(), False: set()}
    for is_spam, path in (entry for each in given for entry in each.entries):
        if not os.path.isfile(path) or len(given) > 1:
            named[is_spam].add(os.path.realpath(path))
    search = Search(FolderNames(settings.training), on_skip)
    batches = []
    for each in given:
        location = os.path.realpath(each.path)
        user = "" if each.path == STANDARD_INPUT else search.user_of(location)
        origin = Origin(COMMAND_LINE, "given", location, user)
        for is_spam, path in each.entries:
            files = list_files(path, on_skip, named[not is_spam])
            if not files:
                on_skip(Skip(path, "no mail was found in it"))
            batches.append(Batch(origin, is_spam, files))
    return batches


def relabel_sample(store: Store, name: str, tally: Tally, *, is_spam: bool) -> bool:
    """As if its message were given on the command line. False if there is no such sample."""
    events = store.events.of_sample(bytes.fromhex(name)) if _SAMPLE_ID.fullmatch(name) else []
    if events:
        first = events[0]
        folder = store.folders.enter(Origin(COMMAND_LINE, "given", COMMAND_LINE, ""))
        kind: Kind = "given-spam" if is_spam else "given-ham"
        store.events.withdraw(first.sample, SYSADMIN, "given")
        store.events.add(
            Event(first.sample, SYSADMIN, store.now, kind, folder.id, arrived=first.arrived)
        )
        counts = tally.of("given", COMMAND_LINE)
        counts.known += 1
        counts.revisited.add(first.sample)
    return bool(events)


def take_in_spools(
    store: Store, settings: Settings, recorder: Recorder, tally: Tally, progress: Progress
) -> Spooled:
    taken = {}
    for spool in _SPOOLS:
        batch, unread = _list_spooled(spool, settings, tally), set()
        # What was told has been confirmed, so it is learnt even if the setting is off by now.
        if settings.training.collect if spool is COLLECTED else settings.spamc.tell or batch.files:
            tally.of(batch.origin.role, batch.origin.source)
            unread = take_in_direct([batch], store, settings, recorder, progress)
        taken[spool] = [file.path for file in batch.files if file.path not in unread]
    return taken


def commit_and_clear(store: Store, settings: Settings, spooled: Spooled) -> None:
    store.commit()
    for spool, paths in () if store.dry_run else spooled.items():
        spool.clear(settings.state_dir, paths)


def _list_spooled(spool: Spool, settings: Settings, tally: Tally) -> Batch:
    source, role, user = _SPOOLS[spool]
    folder = str(spool.folder(os.path.realpath(settings.state_dir)))
    try:
        paths = spool.paths(settings.state_dir)
    except OSError as error:
        tally.skip(role, source, os_skip(folder, error))
        paths = []
    files = [MailFile(path, named=False, in_maildir=True, is_real=True) for path in paths]
    return Batch(Origin(source, role, folder, user), False, files)


def take_in_direct(
    batches: Sequence[Batch],
    store: Store,
    settings: Settings,
    recorder: Recorder,
    progress: Progress,
) -> set[str]:
    """Returns the paths that could not be read this time."""
    unread: set[str] = set()
    max_bytes = bytes_needed(settings.scan.limit_bytes)
    forgotten = Exclusions(store.forgotten.sources())
    folders = {
        origin: store.folders.enter(origin) for origin in {each.origin: None for each in batches}
    }

    def found_in_batches() -> Iterator[_Found]:
        for batch in batches:
            origin, place = batch.origin, Place(folders[batch.origin], batch.is_spam)
            if batch.files and (
                forgotten.cover(origin) or store.forgotten.has_user(printable(origin.user))
            ):
                yield place, origin.location, Skip(origin.location, FORGOTTEN, is_lasting=True)
            else:
                yield from ((place, *each) for each in read_files(batch.files, max_bytes))

    found: Iterable[tuple[_Found, Copy | None]]
    if all(batch.origin.role == "given" for batch in batches):
        found = recorder.reader.read_ahead(found_in_batches(), _raw_of)
    else:
        found = zip(found_in_batches(), repeat(None))
    with progress("Reading", sum(len(batch.files) for batch in batches)) as advance:
        for (place, path, message), copy in found:
            role = place.folder.origin.role
            if isinstance(message, Skip):
                recorder.skip(place, message)
                unread.update(() if message.is_lasting else [path])
                continue
            advance(message.share)
            if role == "given":
                store.take_turns()
            if role == "told":
                _take_told(recorder, message, place)
            else:
                recorder.record(message, place, copy)
    return unread


def _raw_of(found: _Found) -> bytes:
    return found[2].raw if isinstance(found[2], Message) else b""


def _take_told(recorder: Recorder, message: Message, place: Place) -> None:
    if not (told := read_told(message.raw)):
        recorder.skip(place, Skip(message.name, "not in a format that this spamd reads"))
        return
    lesson, user, raw = told
    # When it was told says nothing of when it arrived.
    message = Message(message.name, raw)
    place = replace(place, is_spam=lesson == "spam", teller=user)
    (recorder.withdraw if lesson == "forget" else recorder.record)(message, place)
