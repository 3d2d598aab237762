"""Store one message that a folder holds, or the messages that it reports."""

import time
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from spamd.config.settings import Settings
from spamd.mail.outline import Outline, outline
from spamd.mail.printable import printable
from spamd.mailboxes.exclusions import Exclusions
from spamd.mailboxes.exports import objection_to
from spamd.mailboxes.names import FolderNames
from spamd.mailboxes.paths import Skip
from spamd.mailboxes.reading import Message
from spamd.training.fitting import recipe_for
from spamd.training.intake.copies import Copy, CopyReader
from spamd.training.intake.moves import after_arrival, has_left_junk, is_arrival
from spamd.training.intake.reports import INLINE, Forwarded, ReportRules, Unusable
from spamd.training.intake.tally import Tally
from spamd.training.store.folders import NO_MESSAGE, Holdings, KnownFolder
from spamd.training.store.forgotten import FORGOTTEN
from spamd.training.store.observations import SYSADMIN, Observation
from spamd.training.store.session import Store

_EXCLUDED = "its user is in training.exclude"


class Place(Struct, frozen=True):
    folder: KnownFolder
    is_spam: bool
    is_founding: bool = False
    is_old_junk: bool = False
    """Whether the folder may be the user's Junk under a new name."""
    teller: str = ""
    """The User of a spamc TELL."""


class Entry(Struct, frozen=True):
    """What to remember of a file, so that it need not be read again."""

    message: bytes
    skipped: str | None = None
    reporter: str | None = None


class _Claim(Struct, frozen=True):
    """A user's word on a message, parsed and ready to be stored."""

    copy: Copy
    outline: Outline | None
    """None if the message was in the same place at the last run."""
    user: str
    is_spam: bool


class Recorder:
    def __init__(self, store: Store, settings: Settings, tally: Tally) -> None:
        self._store = store
        self._tally = tally
        self._reader = CopyReader(settings.scan.limit_bytes, recipe_for(settings.training))
        self._rules = ReportRules(settings.training)
        self._excluded = Exclusions(settings.training.exclude)
        self._names = FolderNames(settings.training.junk_names)
        self._added: set[bytes] = set()
        self.left_reports: set[bytes] = set()
        """The messages that have been taken out of a report folder since the last run."""

    def record(self, message: Message, place: Place) -> Entry | None:
        """None if the message is left for the next run."""
        origin = place.folder.origin
        if origin.role == "spam" and self._store.began + 1 < (message.arrived or 0) <= time.time():
            return None  # a Sieve rule may have left a copy in the inbox, which is already read
        if cause := objection_to(message.gmail_labels, self._names, is_spam=place.is_spam):
            return self.skip(place, Skip(message.name, cause), quietly=True)
        try:
            # What was collected has passed us, though our headers are not on it.
            copy = self._reader.read(message.raw, unwrap=origin.role != "collected")
        except Exception as error:  # one message's fault must not stop the run
            return self.skip(place, _fault(message, error))
        holdings = self._store.folders.holdings(copy.id, origin.user)
        try:
            claims = self._claims(copy, place, is_new=is_arrival(origin.role, holdings))
        except Exception as error:
            return self.skip(place, _fault(message, error))
        if isinstance(claims, Unusable):
            skip = Skip(f"{message.name} (from {claims.sender})", claims.cause)
            is_named = claims.cause == INLINE and not self._store.forgotten.has_user(
                self._mailbox_of(claims.sender)
            )
            entry = self.skip(place, skip, copy.id, quietly=origin.role in holdings.skipped)
            return replace(entry, reporter=printable(claims.sender) if is_named else None)
        entry = Entry(copy.id)
        for claim in claims:
            if cause := self._objection(claim):
                entry = self.skip(
                    place, Skip(message.name, cause), copy.id, quietly=origin.role != "given"
                )
            else:
                self._store_claim(claim, message, place, holdings)
        return entry

    def withdraw(self, message: Message, place: Place) -> None:
        """Drop what one user has said of a message. Others' word on it stands."""
        try:
            copy = self._reader.read(message.raw)
        except Exception as error:  # one message's fault must not stop the run
            self.skip(place, _fault(message, error))
            return
        counts = self._tally.of(place.folder.origin.role, place.folder.origin.source)
        if seen := self._store.observations.get(copy.id, self._teller_of(copy, place)):
            self._store.observations.delete([seen])
            counts.relabelled += 1
        else:
            counts.known += 1

    def skip(
        self, place: Place, skip: Skip, message: bytes = NO_MESSAGE, *, quietly: bool = False
    ) -> Entry:
        origin = place.folder.origin
        self._tally.skip(origin.role, origin.source, skip, quietly=quietly)
        return Entry(message, skip.cause)

    def _claims(self, copy: Copy, place: Place, *, is_new: bool) -> list[_Claim] | Unusable:
        origin = place.folder.origin
        copies, user, is_spam = [copy], origin.user, place.is_spam
        if origin.role == "given":
            user = SYSADMIN
        elif origin.role == "collected":
            user = self._mailbox_of(next(iter(copy.delivery.delivered_to()), origin.user))
        elif origin.role == "told":
            user = self._teller_of(copy, place)
        elif origin.role == "reports":
            report = self._rules.read(copy)
            if isinstance(report, Unusable):
                return report
            user = self._mailbox_of(report.reporter or origin.user)
            if isinstance(report, Forwarded):
                copies, is_spam = list(map(self._reader.read, report.messages)), report.is_spam
        return [
            _Claim(each, outline(each.form) if is_new else None, user, is_spam) for each in copies
        ]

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

    def _objection(self, claim: _Claim) -> str | None:
        forgotten = self._store.forgotten
        if self._excluded.cover_user(claim.user):
            return _EXCLUDED
        if forgotten.has_message(claim.copy.id) or forgotten.has_user(claim.user):
            return FORGOTTEN
        return FORGOTTEN if claim.outline and forgotten.has_address_in(claim.outline) else None

    def _store_claim(
        self, claim: _Claim, message: Message, place: Place, holdings: Holdings
    ) -> None:
        store, origin, sample = self._store, place.folder.origin, claim.copy.id
        counts = self._tally.of(origin.role, origin.source)
        is_stored = sample in store.samples
        old = store.observations.get(sample, claim.user) if is_stored else None
        is_passed_over = place.is_old_junk and has_left_junk(holdings)
        if is_passed_over or (not claim.outline and (old or not is_stored)):
            counts.known += 1  # only its name or folder is new; and what has expired stays so
            if old and old.role == origin.role and old.folder != place.folder.id:
                store.observations.put(replace(old, folder=place.folder.id))
            return
        new = self._observation(claim, message, place)
        if claim.outline:
            store.samples.add(sample, new.mailing, new.sender, claim.outline)
        if is_stored:
            counts.known += 1
        else:
            counts.new += 1
            self._added.add(sample)
        if sample not in self._added:
            counts.disputes[sample] = claim.is_spam
        store.observations.put(self._settled(old, new, holdings))

    def _settled(
        self, old: Observation | None, new: Observation, holdings: Holdings
    ) -> Observation:
        if new.role != "ham":
            return after_arrival(old, new, is_rescue=False)
        observations = self._store.observations
        # Whose a dragged report was, is only a guess. Whoever gets it back has undone it.
        if new.sample in self.left_reports and (report := observations.report_of(new.sample)):
            settled = after_arrival(report, new, is_rescue=True)
            if settled is not report:
                observations.delete([report])
                return settled
        if not old:  # it may have expired while it lay in Junk
            return replace(new, was_moved=has_left_junk(holdings))
        return after_arrival(old, new, is_rescue=has_left_junk(holdings) or old.left_at is not None)

    def _observation(self, claim: _Claim, message: Message, place: Place) -> Observation:
        copy, now, role = claim.copy, self._store.now, place.folder.origin.role
        # What was collected has come straight from its sender, forged headers and all.
        verdict = "none" if role == "collected" else copy.verdict()
        arrived = None if role == "given" else message.arrived  # its file may be a mere copy
        sender, mailing = copy.sender_and_mailing()
        return Observation(
            sample=copy.id,
            user=claim.user,
            folder=place.folder.id,
            is_spam=claim.is_spam,
            verdict=verdict,
            probability=copy.delivery.probability() if verdict in ("spam", "ham") else None,
            delivery=copy.delivery_hash(),
            arrived=min(arrived or copy.delivery.arrived() or message.arrived or now, now),
            since=now,
            is_founding=place.is_founding,
            is_unread=message.is_unread,
            was_filed={"ham": False, "spam": message.is_unread or None}.get(role),
            was_moved=role == "told",
            left_at=None,
            role=role,
            mailing=mailing,
            sender=sender,
        )


def _fault(message: Message, error: Exception) -> Skip:
    return Skip(message.name, f"{type(error).__name__} while parsing")
