"""One message as the milter's events deliver it, in bounded memory."""

import re
from collections.abc import Iterable

import cython
from cython import bint, long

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
            self._header += _as_lines(payloads, separator)
            del self._header[self._room :]
        for payload in payloads:
            if _may_be_noted(payload) and (noted := _NOTED.match(payload)):
                if (key := noted[1].lower()) != b"subject":
                    self._copies[key] = self._copies.get(key, 0) + 1
                elif not self.subject:
                    self.subject = noted[1], payload[noted.end() : -1]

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
    payload: bytes
    for payload in packets:
        strings: list[bytes] = payload[1:].split(b"\0")
        for at in range(1, len(strings), 2):
            if strings[at - 1] == name and strings[at]:
                return text(strings[at])
    return ""


@cython.cfunc
def _as_lines(payloads: list[bytes], separator: bytes) -> bytes:
    """Each is a name and a value, and both end in a NUL."""
    pieces = []
    for payload in payloads:
        end: long = len(payload) - 1
        name_end: long = 0
        while name_end < end and payload[name_end]:
            name_end += 1
        pieces.append(payload[:name_end])
        if name_end < end:
            pieces.append(separator)
            pieces.append(payload[name_end + 1 : end])
        pieces.append(b"\n")
    return b"".join(pieces)


@cython.cfunc
def _may_be_noted(payload: bytes) -> bint:
    """Far cheaper than the pattern, whose names begin with "Su" or "X-S"."""
    return len(payload) > 2 and (payload[1] in b"uU" or payload[2] in b"sS")


def _address(command: bytes) -> str:
    return text(command).removeprefix("<").removesuffix(">")
