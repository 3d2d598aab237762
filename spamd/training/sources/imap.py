"""IMAP folders, over verified TLS. They are only ever examined, and mail only peeked at."""

import imaplib
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from imapclient import IMAPClient

from spamd.config.mailboxes import Account
from spamd.config.passwords import PasswordError, read_password
from spamd.config.training import Imap
from spamd.training.sources.folder import Origin, SourceError
from spamd.training.sources.names import FolderNames, Kind
from spamd.training.sources.paths import Skip
from spamd.training.sources.reading import Message

_UIDS_A_SEARCH = 50_000  # imaplib refuses a line of over 1,000,000 bytes
_UIDS_A_FETCH = 500
_BYTES_A_FETCH = 16 << 20
_SPECIAL_USE: dict[bytes, Kind] = {
    b"\\junk": "junk",
    **dict.fromkeys(b"\\trash \\drafts \\sent \\all \\flagged \\important".split(), "ignored"),
}
_NO_MAIL = frozenset((b"\\noselect", b"\\nonexistent"))
_NOT_OWN = slice(1, None)  # of NAMESPACE's three lists: other users' folders, and shared ones


@dataclass(frozen=True, slots=True)
class RemoteFolder:
    name: str
    levels: list[str]
    use: Kind | None
    """By the special-use attribute of the folder or of one above it."""
    is_shared: bool

    def kind(self, names: FolderNames) -> Kind:
        return "ignored" if self.is_shared else self.use or names.kind(self.levels)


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

    @contextmanager
    def client(self, account: Account) -> Iterator[IMAPClient]:
        if account in self._faults:
            raise SourceError(self._faults[account])
        try:
            if not (self._open and self._open[0] == account):
                self.close()
                self._open = account, self._connect(account)
            yield self._open[1]
        except (OSError, ValueError, imaplib.IMAP4.error) as error:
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

    def _connect(self, account: Account) -> IMAPClient:
        password = self._password(account)
        try:
            context = ssl.create_default_context(cafile=self._settings.ca_file)
        except OSError as error:
            raise SourceError(f"{self._settings.ca_file}: {error.strerror}") from None
        client = IMAPClient(
            account.host,
            account.port,
            ssl=not account.starttls,
            ssl_context=context,
            timeout=self._settings.timeout,
        )
        if account.starttls:
            client.starttls(context)
        if client.has_capability("AUTH=PLAIN"):  # LOGIN can carry only ASCII
            client.plain_login(account.login, password)
        else:
            client.login(account.login, password)
        return client

    def _password(self, account: Account) -> str:
        name = self._settings.password_file or ""
        try:
            return read_password(
                name.replace("{user}", account.login).replace("{host}", account.host)
            )
        except PasswordError as error:
            raise SourceError(str(error)) from None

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

    def listing(self) -> dict[bytes, str]:
        """Handle and key are UIDVALIDITY and UID, so all is read again when the first changes."""
        uids = [0]
        with self._examined() as (client, state):
            count = state[b"EXISTS"]
            for start in range(0, count, _UIDS_A_SEARCH):
                stop, last = start + _UIDS_A_SEARCH, uids[-1]
                window = [f"1:{stop}"] if stop < count else []
                found = client.search(["UID", f"{last + 1}:*", *window, "UNDELETED"])
                uids += sorted(uid for uid in found if uid > last)  # n:* always has the last one
        handles = (f"{state[b'UIDVALIDITY']}:{uid}" for uid in uids[1:])
        return {handle.encode(): handle for handle in handles}

    def arrivals(self, handles: Sequence[str]) -> dict[str, float]:
        with self._examined() as (client, state):
            described = _describe(client, state, handles)
            return {handle: data[b"INTERNALDATE"].timestamp() for handle, _, data in described}

    def read(self, handles: Sequence[str], max_bytes: int) -> Iterator[tuple[str, Message | Skip]]:
        with self._examined() as (client, state):
            batch: dict[int, tuple[str, dict[bytes, Any]]] = {}
            size = 0
            for handle, uid, data in _describe(client, state, handles):
                batch[uid] = handle, data
                size += data[b"RFC822.SIZE"]
                if size > _BYTES_A_FETCH or len(batch) == _UIDS_A_FETCH:
                    yield from self._peek(client, batch, max_bytes)
                    batch, size = {}, 0
            yield from self._peek(client, batch, max_bytes)

    def _peek(
        self, client: IMAPClient, batch: dict[int, tuple[str, dict[bytes, Any]]], max_bytes: int
    ) -> Iterator[tuple[str, Message | Skip]]:
        bodies = client.fetch(list(batch), [f"BODY.PEEK[]<0.{max_bytes}>"])
        for uid, (handle, data) in batch.items():
            name = f"{self.origin.location};UID={uid}"
            if raw := bodies.get(uid, {}).get(b"BODY[]<0>"):  # or it has been expunged meanwhile
                arrived, is_unread = data[b"INTERNALDATE"], b"\\Seen" not in data[b"FLAGS"]
                yield handle, Message(name, raw, 1.0, arrived.timestamp(), is_unread)

    @contextmanager
    def _examined(self) -> Iterator[tuple[IMAPClient, dict[bytes, Any]]]:
        with self.connections.client(self.account) as client:
            yield client, client.select_folder(self.name, readonly=True)


def _describe(
    client: IMAPClient, state: dict[bytes, Any], handles: Sequence[str]
) -> Iterator[tuple[str, int, dict[bytes, Any]]]:
    """Size, flags and time of arrival, for the handles that are still valid."""
    prefix = f"{state[b'UIDVALIDITY']}:"
    uids = [int(handle.removeprefix(prefix)) for handle in handles if handle.startswith(prefix)]
    for start in range(0, len(uids), _UIDS_A_FETCH):
        wanted = uids[start : start + _UIDS_A_FETCH]
        found = client.fetch(wanted, ["RFC822.SIZE", "FLAGS", "INTERNALDATE"])
        for uid in wanted:
            if found.get(uid, {}).get(b"INTERNALDATE"):
                yield f"{prefix}{uid}", uid, found[uid]
