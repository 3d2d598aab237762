"""IMAP folders. They are only ever examined, and mail only peeked at."""

import imaplib
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from imapclient import IMAPClient

from spamd.config.mailboxes import Account
from spamd.config.training import Imap
from spamd.mailboxes.folder import Listed, Origin, SourceError
from spamd.mailboxes.imap_login import log_in
from spamd.mailboxes.marks import KEYWORDS, READ
from spamd.mailboxes.names import FolderNames, Kind
from spamd.mailboxes.paths import Skip
from spamd.mailboxes.reading import Message

_UIDS_A_SEARCH = 50_000  # imaplib refuses a line of over 1,000,000 bytes
_UIDS_A_FETCH = 500
_BYTES_A_FETCH = 16 << 20
_MAX_UNREADABLE = 100  # in a folder; each costs a login
_FETCH_FAILURES = (imaplib.IMAP4.error, ConnectionError, ssl.SSLEOFError)
_SPECIAL_USE: dict[bytes, Kind] = {
    b"\\junk": "junk",
    **dict.fromkeys(b"\\trash \\drafts \\sent \\all \\flagged \\important".split(), "ignored"),
}
_STATUS = ("UIDVALIDITY", "UIDNEXT", "MESSAGES", "HIGHESTMODSEQ")
_NO_MAIL = frozenset((b"\\noselect", b"\\nonexistent"))
_NOT_OWN = slice(1, None)  # of NAMESPACE's three lists: other users' folders, and shared ones
_Fetched = tuple[str, dict[bytes, Any] | None]
"""A handle and its data, or None if the server cannot read that message."""


@dataclass(frozen=True, slots=True)
class RemoteFolder:
    name: str
    levels: list[str]
    use: Kind | None
    """By the special-use attribute of the folder or of one above it."""
    is_shared: bool

    def kind(self, names: FolderNames) -> Kind:
        return "ignored" if self.is_shared else self.use or names.kind(self.levels)

    def is_inbox(self, names: FolderNames) -> bool:
        return self.name.upper() == "INBOX" or self.kind(names) == "not-junk"


class Connections:
    """One at a time, since servers limit them. After a fault, an account is not tried again."""

    def __init__(self, settings: Imap) -> None:
        self._settings = settings
        self._open: tuple[Account, IMAPClient] | None = None
        self._faults: dict[Account, str] = {}

    def close(self) -> None:
        if self._open:
            client = self._open[1]
            self._open = None
            with suppress(OSError, imaplib.IMAP4.error):
                client.logout()
            client.socket().close()  # a server that has hung up takes no LOGOUT

    @contextmanager
    def client(self, account: Account) -> Iterator[IMAPClient]:
        if account in self._faults:
            raise SourceError(self._faults[account])
        try:
            if not (self._open and self._open[0] == account):
                self.close()
                self._open = account, log_in(account, self._settings)
            yield self._open[1]
        except (OSError, ValueError, imaplib.IMAP4.error, SourceError) as error:
            cause = self._cause(error)
            if not self._open or isinstance(error, OSError | imaplib.IMAP4.abort):
                self._faults[account], self._open = cause, None
            raise SourceError(cause) from None

    def folders(self, account: Account) -> list[RemoteFolder]:
        with self.client(account) as client:
            listed = client.list_folders()
            spaces = client.namespace()[_NOT_OWN] if client.has_capability("NAMESPACE") else ()
        shared = tuple(prefix for space in spaces for prefix, _ in space or () if prefix)
        uses: dict[tuple[str, ...], Kind | None] = {}
        folders = []
        for attributes, delimiter, name in sorted(listed, key=lambda each: each[2]):
            flags = {flag.lower() for flag in attributes}
            levels = name.split(delimiter.decode()) if delimiter else [name]
            own = next((use for flag, use in _SPECIAL_USE.items() if flag in flags), None)
            use = uses[tuple(levels)] = own or uses.get(tuple(levels[:-1]))
            if flags.isdisjoint(_NO_MAIL):
                folders.append(RemoteFolder(name, levels, use, name.startswith(shared)))
        return folders

    def _cause(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            remedy = "" if self._settings.ca_file else "; for your own, set training.imap.ca_file"
            return f"the server's certificate is refused: {error.verify_message}{remedy}"
        if isinstance(error, ssl.SSLError):
            return f"TLS failed: {error.reason}; for a port that expects STARTTLS, write imap://"
        if isinstance(error, TimeoutError):
            return f"the server was silent for {self._settings.timeout:g} seconds"
        if isinstance(error, UnicodeEncodeError):  # its text would quote the password
            return "the server lacks AUTH=PLAIN, so login and password must be ASCII"
        return getattr(error, "strerror", None) or str(error)


@dataclass(frozen=True, slots=True)
class ImapFolder:
    origin: Origin
    connections: Connections
    account: Account
    name: str
    marks: int = 0
    """Those that all its mail has."""

    def stamp(self) -> object:
        with self.connections.client(self.account) as client:
            if not client.has_capability("CONDSTORE"):  # nothing else shows a new keyword
                return object()
            return client.folder_status(self.name, _STATUS)

    def listing(self) -> dict[bytes, Listed]:
        """Handle and key are UIDVALIDITY and UID, so all is read again when the first changes."""
        with self._examined() as (client, state):
            count = state[b"EXISTS"]
            marks = dict.fromkeys(_search(client, count, "UNDELETED"), self.marks)
            in_use = {flag.decode(errors="replace").lower() for flag in state.get(b"FLAGS", ())}
            criteria = {f"KEYWORD {name}": KEYWORDS[name] for name in in_use & KEYWORDS.keys()}
            for criterion, mark in (criteria | {"SEEN": READ}).items():
                for uid in marks.keys() & _search(client, count, criterion):
                    marks[uid] |= mark
        handles = {f"{state[b'UIDVALIDITY']}:{uid}": own for uid, own in marks.items()}
        return {handle.encode(): Listed(handle, own) for handle, own in handles.items()}

    def arrivals(self, handles: Sequence[str]) -> dict[str, float]:
        return {
            handle: data[b"INTERNALDATE"].timestamp()
            for batch in _in_batches(handles)
            for handle, data in self._fetch(batch, ["INTERNALDATE"])
            if data and data.get(b"INTERNALDATE")
        }

    def read(self, handles: Sequence[str], max_bytes: int) -> Iterator[tuple[str, Message | Skip]]:
        """The newest come first, so that no heap of unreadable mail keeps new mail out."""
        unreadable = 0
        for batch in _in_batches(sorted(handles, key=_uid, reverse=True)):
            for handle, data in self._peek(batch, max_bytes):
                name = f"{self.origin.location};UID={_uid(handle)}"
                if data is None:
                    yield handle, Skip(name, "the server cannot read it", is_failure=True)
                    unreadable += 1
                    if unreadable == _MAX_UNREADABLE:
                        raise SourceError(
                            f"the server cannot read {unreadable} of its messages, so older ones "
                            "were not tried; see the server's log"
                        )
                elif raw := data.get(b"BODY[]<0>"):  # or it has been expunged meanwhile
                    yield handle, Message(name, raw, 1.0, data[b"INTERNALDATE"].timestamp())

    def _peek(self, handles: Sequence[str], max_bytes: int) -> Iterator[_Fetched]:
        """Asks for the sizes first, so as to hold only _BYTES_A_FETCH of mail at a time."""
        items = ["INTERNALDATE", f"BODY.PEEK[]<0.{max_bytes}>"]
        batch, size = [], 0
        for handle, data in self._fetch(handles, ["RFC822.SIZE"]):
            if data is None:
                yield handle, None
                continue
            batch.append(handle)
            size += data.get(b"RFC822.SIZE") or 0
            if size > _BYTES_A_FETCH:
                yield from self._fetch(batch, items)
                batch, size = [], 0
        yield from self._fetch(batch, items)

    def _fetch(self, handles: Sequence[str], items: list[str]) -> Iterator[_Fetched]:
        """At a message that it cannot read, a server hangs up or fails the whole command.

        Each half of the handles is then tried on a new connection, until that message is alone.
        """
        if not handles:
            return
        with self._examined() as (client, state):
            valid = [each for each in handles if each.startswith(f"{state[b'UIDVALIDITY']}:")]
            try:
                found = client.fetch([_uid(each) for each in valid], items)
            except _FETCH_FAILURES:
                found = None
                self.connections.close()
        if found is not None:
            yield from ((each, found[_uid(each)]) for each in valid if _uid(each) in found)
        elif len(valid) == 1:
            yield valid[0], None
        else:
            yield from self._fetch(valid[: len(valid) // 2], items)
            yield from self._fetch(valid[len(valid) // 2 :], items)

    @contextmanager
    def _examined(self) -> Iterator[tuple[IMAPClient, dict[bytes, Any]]]:
        with self.connections.client(self.account) as client:
            yield client, client.select_folder(self.name, readonly=True)


def _search(client: IMAPClient, count: int, criterion: str) -> list[int]:
    """In pieces, for a folder of so many messages."""
    uids = [0]
    for start in range(0, count, _UIDS_A_SEARCH):
        stop, last = start + _UIDS_A_SEARCH, uids[-1]
        window = [f"1:{stop}"] if stop < count else []
        found = client.search(["UID", f"{last + 1}:*", *window, *criterion.split()])
        uids += sorted(uid for uid in found if uid > last)  # n:* always has the last one
    return uids[1:]


def _uid(handle: str) -> int:
    return int(handle.partition(":")[2])


def _in_batches(handles: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in range(0, len(handles), _UIDS_A_FETCH):
        yield handles[start : start + _UIDS_A_FETCH]
