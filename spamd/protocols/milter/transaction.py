"""One message as the milter's events deliver it, in bounded memory."""

import re
from collections.abc import Iterable

from spamd.filtering.verdict import OWN_HEADERS, SPAMASSASSIN_HEADERS

MAX_RECIPIENTS = 1000  # Postfix's own default limit
_MAX_TEXT_BYTES = 1000
_CHUNK_OVERHEAD = 64
# All that a verdict might remove, since a reload can change the settings in mid-message.
_COUNTED = "|".join(OWN_HEADERS + SPAMASSASSIN_HEADERS).encode()
_NOTED = re.compile(rb"(?i)(subject|%s)\s*+\0" % _COUNTED)


class Transaction:
    def __init__(self, max_bytes: int, mail_command: bytes = b"", mail_macros: bytes = b"") -> None:
        self.sender = _address(mail_command)
        self.mail_macros = mail_macros
        self.recipients: list[str] = []
        self.subject: tuple[bytes, bytes] | None = None
        """The name and the value of the first."""
        self.is_discarded = self.has_more_recipients = False
        self._room = self._max_bytes = max_bytes
        self._header = bytearray()
        self._chunks: list[bytes] = []
        self._copies: dict[bytes, int] = {}

    def add_recipient(self, command: bytes) -> None:
        if len(self.recipients) < MAX_RECIPIENTS:
            self.recipients.append(_address(command))
        else:
            self.has_more_recipients = True

    def add_headers(self, payloads: list[bytes], separator: bytes) -> None:
        if len(self._header) < self._room:
            lines = [each[:-1].replace(b"\0", separator, 1) for each in payloads]
            self._header += b"\n".join((*lines, b""))
            del self._header[self._room :]
        for noted in filter(None, map(_NOTED.match, payloads)):
            if (key := noted[1].lower()) != b"subject":
                self._copies[key] = self._copies.get(key, 0) + 1
            elif not self.subject:
                self.subject = noted[1], noted.string[noted.end() : -1]

    def add_body(self, chunk: bytes) -> None:
        if len(self._header) < self._room:
            self._chunks.append(chunk)
            self._room -= max(len(chunk), _CHUNK_OVERHEAD)

    @property
    def held_bytes(self) -> int:
        return len(self._header) + self._max_bytes - self._room

    def discard(self) -> None:
        self.is_discarded = True
        self._header, self._chunks, self.subject = bytearray(), [], None
        self._room = self._max_bytes = 0

    def copies_of(self, name: str) -> int:
        return self._copies.get(name.lower().encode(), 0)

    def all_copies(self) -> int:
        return sum(self._copies.values())

    def take_message(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join((self._header, b"\n", *chunks))


def text(payload: bytes) -> str:
    """The first string in a packet. Any field may hold bytes that are not UTF-8."""
    return payload[:_MAX_TEXT_BYTES].partition(b"\0")[0].decode(errors="backslashreplace")


def macro(name: bytes, packets: Iterable[bytes]) -> str:
    """Its first value that is not empty."""
    for payload in packets:
        if payload.find(name + b"\0") > 0:
            strings = payload[1:].split(b"\0")
            if value := dict(zip(strings[::2], strings[1::2], strict=False)).get(name):
                return text(value)
    return ""


def _address(command: bytes) -> str:
    return text(command).removeprefix("<").removesuffix(">")
