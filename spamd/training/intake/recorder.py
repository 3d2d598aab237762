"""Record what one message in a folder shows: its own arrival, or the messages that it reports."""

import time
from collections.abc import Mapping
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from spamd.config.settings import Settings
from spamd.mail.printable import printable
from spamd.mailboxes.exclusions import Exclusions
from spamd.mailboxes.exports import objection_to
from spamd.mailboxes.folder import Role
from spamd.mailboxes.marks import FILED, IN_INBOX, JUNK, NOT_JUNK
from spamd.mailboxes.names import FolderNames
from spamd.mailboxes.paths import Skip
from spamd.mailboxes.reading import Message
from spamd.training.events import SYSADMIN, Event, Kind
from spamd.training.fitting import recipe_for
from spamd.training.intake.copies import Copy, CopyReader
from spamd.training.intake.reports import INLINE, Forwarded, ReportRules, Unusable
from spamd.training.intake.tally import SourceTally, Tally
from spamd.training.store.folders import NO_MESSAGE, File, KnownFolder
from spamd.training.store.forgotten import FORGOTTEN
from spamd.training.store.samples import unpack
from spamd.training.store.session import Store

_EXCLUDED = "its user is in training.exclude"
_FOUND: dict[Role, Kind] = {"ham": "kept", "spam": "junk", "reports": "dragged"}
_LEFT: dict[Role, Kind] = {"ham": "left-kept", "spam": "left-junk", "reports": "left-dragged"}


class Place(Struct, frozen=True):
    folder: KnownFolder
    is_spam: bool
    is_founding: bool = False
    teller: str = ""
    """The User of a spamc TELL."""
    renamed: Mapping[bytes, File] = {}
    """The messages that the folder had under other keys, as when an mbox is rewritten."""


class _Claim(Struct, frozen=True):
    copies: list[Copy]
    user: str
    kind: Kind


class Recorder:
    def __init__(self, store: Store, settings: Settings, tally: Tally) -> None:
        self.may_have_acts = False
        """Whether anything was recorded but deliveries, reading and deleting."""
        self._store = store
        self._tally = tally
        self.reader = CopyReader(
            settings.scan.limit_bytes, recipe_for(settings.training), store.known_id
        )
        self._rules = ReportRules(settings.training)
        self._excluded = Exclusions(settings.training.exclude)
        self._names = FolderNames(settings.training)

    def record(self, message: Message, place: Place, read_ahead: Copy | None = None) -> File | None:
        """What to remember of it, but for its key. None if it is left for the next run."""
        role = place.folder.origin.role
        if role == "spam" and self._store.began + 1 < (message.arrived or 0) <= time.time():
            return None  # a Sieve rule may have left a copy in the inbox, which is already listed
        if cause := objection_to(message.gmail_labels, self._names, is_spam=place.is_spam):
            return self.skip(place, Skip(message.name, cause), quietly=True)
        try:
            if read_ahead:
                copy = self.reader.as_known(read_ahead)
            else:  # what was collected has passed us, though our headers are not on it
                copy = self.reader.read(message.raw, unwrap=role != "collected")
            claim = self._claim(message, copy, place)
        except Exception as error:  # one message's fault must not stop the run
            return self.skip(place, _fault(message, error))
        before = place.renamed.get(copy.id)
        if isinstance(claim, Unusable):
            return self._skip_report(claim, message, place, copy, is_known=bool(before))
        if before and not before.skipped and not self.needs_sample(before, message.marks):
            self._counts(place).known += 1
            return self.note_marks(before, message.marks, place)
        file = File(b"", copy.id, marks=message.marks)
        for each in claim.copies:
            if skip := self._take(each, claim, message, place):
                is_routine = role != "given" and skip.cause in (FORGOTTEN, _EXCLUDED)
                file = self.skip(place, skip, copy.id, quietly=is_routine)
        return file

    def needs_sample(self, file: File, marks: int) -> bool:
        """Whether a user has marked a message that has expired, or was too old to be read."""
        is_marked = marks & ~file.marks & (JUNK | NOT_JUNK)
        return bool(is_marked) and file.message not in self._store.samples

    def note_marks(self, file: File, marks: int, place: Place) -> File:
        if marks != file.marks and not file.skipped and place.folder.origin.role != "reports":
            self.may_have_acts |= bool((marks ^ file.marks) & (JUNK | NOT_JUNK | IN_INBOX))
            if self._note(file.message, "marked", place.folder, marks):
                self._counts(place).revisited.add(file.message)
        return replace(file, marks=marks)

    def note_gone(self, message: bytes, folder: KnownFolder) -> None:
        origin = folder.origin
        if origin.role not in self._store.folders.roles_holding(message, origin.user):
            self.may_have_acts |= origin.role != "ham"
            self._note(message, _LEFT[origin.role], folder)

    def withdraw(self, message: Message, place: Place) -> None:
        """Drop what one user has told of a message. Others' word on it stands."""
        try:
            copy = self.reader.read(message.raw)
        except Exception as error:  # one message's fault must not stop the run
            self.skip(place, _fault(message, error))
            return
        self.may_have_acts = True
        if self._store.events.withdraw(copy.id, self._teller_of(copy, place), "reported"):
            self._counts(place).relabelled += 1
        else:
            self._counts(place).known += 1

    def skip(
        self, place: Place, skip: Skip, message: bytes = NO_MESSAGE, *, quietly: bool = False
    ) -> File:
        origin = place.folder.origin
        self._tally.skip(origin.role, origin.source, skip, quietly=quietly)
        return File(b"", message, skip.cause)

    def _skip_report(
        self, report: Unusable, message: Message, place: Place, copy: Copy, *, is_known: bool
    ) -> File:
        skip = Skip(f"{message.name} (from {report.sender})", report.cause)
        file = self.skip(place, skip, copy.id, quietly=is_known)
        is_forgotten = self._store.forgotten.has_user(self._mailbox_of(report.sender))
        is_named = report.cause == INLINE and not is_forgotten
        return replace(file, reporter=printable(report.sender) if is_named else None)

    def _claim(self, message: Message, copy: Copy, place: Place) -> _Claim | Unusable:
        origin = place.folder.origin
        if origin.role == "given":
            return _Claim([copy], SYSADMIN, "given-spam" if place.is_spam else "given-ham")
        if origin.role == "collected":
            recipient = next(iter(copy.delivery.delivered_to()), origin.user)
            return _Claim([copy], self._mailbox_of(recipient), "collected")
        if origin.role == "told":
            return _Claim([copy], self._teller_of(copy, place), _reported(place.is_spam))
        if origin.role != "reports":
            return _Claim([copy], origin.user, _FOUND[origin.role])
        report = self._rules.read(self.reader.form(message.raw), copy.delivery)
        if isinstance(report, Unusable):
            return report
        user = self._mailbox_of(report.reporter or origin.user)
        if isinstance(report, Forwarded):
            copies = list(map(self.reader.read, report.messages))
            return _Claim(copies, user, _reported(report.is_spam))
        return _Claim([copy], user, "dragged")

    def _take(self, copy: Copy, claim: _Claim, message: Message, place: Place) -> Skip | None:
        store, forgotten, counts = self._store, self._store.forgotten, self._counts(place)
        if self._excluded.cover_user(claim.user):
            return Skip(message.name, _EXCLUDED)
        if forgotten.has_message(copy.id) or forgotten.has_user(claim.user):
            return Skip(message.name, FORGOTTEN)
        event, is_stored = self._event(copy, claim, message, place), copy.id in store.samples
        earlier = [] if is_stored else self._events_that_expired(event)
        if earlier is None:
            counts.known += 1
            return None
        if forgotten.has_addresses and forgotten.has_address_in(unpack(copy.packed_outline)):
            return Skip(message.name, FORGOTTEN)
        store.samples.add(copy.id, copy.mailing, copy.sender, copy.packed_outline)
        if is_stored:
            counts.known += 1
            counts.revisited.add(copy.id)
            if claim.user == SYSADMIN:
                store.events.withdraw(copy.id, SYSADMIN, "given")
        else:
            counts.new += 1
        for each in (*earlier, event):
            store.events.add(each)
        is_delivery = event.kind in ("kept", "collected") or (
            event.kind == "junk" and event.is_flagged
        )
        is_marked = event.marks & (JUNK | NOT_JUNK | (FILED if event.kind == "kept" else 0))
        self.may_have_acts |= bool(is_stored or earlier or is_marked or not is_delivery)
        return None

    def _events_that_expired(self, event: Event) -> list[Event] | None:
        """Where the user's copy lay, if its sample has expired. None if it is to stay expired."""
        if event.kind not in ("kept", "junk"):
            return []
        roles = self._store.folders.roles_holding(event.sample, event.user)
        if not roles or event.marks & JUNK:
            return []
        if event.kind == "junk" and "spam" not in roles:
            return [replace(event, kind="kept", time=event.time - 1)]
        if event.marks & IN_INBOX and "spam" in roles:
            return [replace(event, kind="junk", marks=0, time=event.time - 1)]
        return None

    def _event(self, copy: Copy, claim: _Claim, message: Message, place: Place) -> Event:
        now = self._store.now
        # What was collected has come straight from its sender, forged headers and all.
        is_delivered = claim.kind != "collected"
        arrived = None if claim.user == SYSADMIN else message.arrived  # its file may be a mere copy
        return Event(
            sample=copy.id,
            user=claim.user,
            time=now,
            kind=claim.kind,
            folder=place.folder.id,
            marks=message.marks if claim.kind in ("kept", "junk") else 0,
            verdict=copy.verdict if is_delivered else "none",
            probability=copy.delivery.probability() if is_delivered else None,
            arrived=min(arrived or copy.arrived or message.arrived or now, now),
            delivery=copy.delivery_hash,
            origin=copy.origin if is_delivered else 0,
            is_founding=place.is_founding,
        )

    def _note(self, sample: bytes, kind: Kind, folder: KnownFolder, marks: int = 0) -> bool:
        """Whether there is such a sample."""
        if is_stored := sample in self._store.samples:
            user, now = folder.origin.user, self._store.now
            seen = folder.last_read or now
            self._store.events.add(Event(sample, user, now, kind, folder.id, marks, arrived=seen))
        return is_stored

    def _counts(self, place: Place) -> SourceTally:
        return self._tally.of(place.folder.origin.role, place.folder.origin.source)

    def _teller_of(self, copy: Copy, place: Place) -> str:
        """A script that names no user sends its own account, such as vmail, for everybody."""
        named = self._mailbox_of(place.teller or place.folder.origin.user)
        if "@" in named or named in self._users:
            return named
        return self._mailbox_of(next(iter(copy.delivery.delivered_to()), named))

    def _mailbox_of(self, address: str) -> str:
        return self._store.forgotten.mailbox_of(printable(address), self._users)

    @cached_property
    def _users(self) -> set[str]:
        origins = (each.origin for each in self._store.folders.all())
        return {origin.user for origin in origins if origin.role in ("ham", "spam")}


def _reported(is_spam: bool) -> Kind:
    return "reported-spam" if is_spam else "reported-ham"


def _fault(message: Message, error: Exception) -> Skip:
    return Skip(message.name, f"{type(error).__name__} while parsing")
