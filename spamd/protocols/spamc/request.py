"""Read the one request of a connection, with no socket or clock."""

import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from spamd.filtering.submission import Envelope
from spamd.mail.marking import BLANK_LINE
from spamd.mail.packing import MAX_RATIO, is_bomb
from spamd.protocols.buffer import MessageBuffer

MAX_HEAD_BYTES = 16 << 10
MAX_REWRITTEN_BYTES = 256 << 20
"""spamc's own limit. A client reads nothing until it has written all, so all must be held."""
_INFLATED_A_STEP = 1 << 20
MAX_INFLATED_BYTES = 64 << 20

REWRITING = ("PROCESS", "HEADERS")
_BODILESS = ("PING", "SKIP")
_VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "TELL", *REWRITING, *_BODILESS)
_REQUEST_LINE = re.compile(rb"([A-Z_]{1,20}) SPAMC/(\d{1,3})\.(\d{1,3})[ \r]*+\n")
_TLS_HANDSHAKE = b"\x16"
_EXIM_ENVELOPE = re.compile(
    rb"From [^\n]*+\n(?:X-Envelope-From: <([^\n]*)>\n)?X-Envelope-To: ([^\n]{0,100000}+)"
)


class RequestError(Exception):
    """The request cannot be served. The message says why, and quotes nothing of it."""

    def __init__(self, cause: str, status: int = os.EX_PROTOCOL) -> None:
        super().__init__(cause)
        self.status = status


@dataclass(slots=True)
class Request:
    verb: str
    version: tuple[int, int]
    headers: dict[str, str] = field(default_factory=dict)
    """By lower-case name."""
    message: bytes = field(default=b"", repr=False)

    @property
    def user(self) -> str:
        return self.headers.get("user", "")[:256]

    def envelope(self, client_address: str) -> Envelope:
        """Of the clients, only Exim gives one: in lines of its own, above the message."""
        match = _EXIM_ENVELOPE.match(self.message)
        if not match:
            return Envelope(client_address=client_address, is_relayed=True)
        sender, recipients = (each.decode(errors="backslashreplace") for each in match.groups(b""))
        return Envelope(
            client_address=client_address,
            sender=sender,
            recipients=tuple(recipients.split(", ")),
            is_relayed=True,
        )

    def lesson(self) -> Literal["spam", "ham", "forget"] | None:
        """What a TELL asks of the local filter. Raises RequestError."""
        sets, removes = ("local" in self.headers.get(n, "").lower() for n in ("set", "remove"))
        if sets and removes:
            raise RequestError("Set and Remove both name local")
        if not sets:
            return "forget" if removes else None
        label = self.headers.get("message-class", "").lower()
        if label not in ("spam", "ham"):
            raise RequestError("Message-class must be spam or ham")
        return "spam" if label == "spam" else "ham"


class RequestReader:
    """Both methods raise RequestError. Once either has given the request, the reader is spent."""

    def __init__(self, max_bytes: int) -> None:
        """Past `max_bytes`, a message that need not be sent back is read and dropped."""
        self.has_begun = False
        self._max_bytes = max_bytes
        self._head = b""
        self._request: Request | None = None
        self._length: int | None = None
        self._received = 0
        self._inflater: zlib._Decompress | None = None
        self._message = MessageBuffer()

    @property
    def held_bytes(self) -> int:
        return self._message.size

    def receive(self, data: bytes) -> Request | None:
        self.has_begun = True
        if self._request is None:
            self._head += data
            self._request, start = _read_head(self._head[:MAX_HEAD_BYTES])
            if self._request is None or self._request.verb in _BODILESS:
                return self._request
            data, self._head = self._head[start:], b""
            self._prepare(self._request)
        if self._length is not None:
            due = self._length - self._received
            if data[due:].strip():  # PROCESS would hand back mail that is cut short
                raise RequestError("the message is longer than its Content-length")
            data = data[:due]
        self._received += len(data)
        for piece in self._inflated(data):
            self._keep(self._request, piece)
        return self._finish(self._request) if self._received == self._length else None

    def receive_end(self) -> Request:
        if self._request is None:
            raise RequestError("the request ends before its headers do")
        if self._length is not None:
            raise RequestError(
                f"Content-length is {self._length:,}, and only {self._received:,} bytes came"
            )
        return self._finish(self._request)

    def _prepare(self, request: Request) -> None:
        if (length := request.headers.get("content-length")) is not None:
            if not (length.isascii() and length.isdecimal() and len(length) < 20):
                raise RequestError("Content-length is not a number")
            self._length = int(length)
        if (method := request.headers.get("compress")) is not None:
            if method.lower() != "zlib":
                raise RequestError("Compress must be zlib")
            self._inflater = zlib.decompressobj()

    def _inflated(self, data: bytes) -> Iterator[bytes]:
        """In steps, so that a bomb is known early."""
        inflater = self._inflater
        if not inflater:
            yield data
        while inflater and not inflater.eof:
            try:
                step = inflater.decompress(data, _INFLATED_A_STEP)
            except zlib.error:
                raise RequestError("the compressed message is damaged") from None
            data, size = inflater.unconsumed_tail, self._message.size + len(step)
            if size > MAX_INFLATED_BYTES or is_bomb(self._received - len(data), size):
                limits = f"{MAX_INFLATED_BYTES:,} bytes or {MAX_RATIO} times its size"
                raise RequestError(
                    f"the message inflates to over the limit of {limits}", os.EX_DATAERR
                )
            if not step:
                return
            yield step

    def _keep(self, request: Request, data: bytes) -> None:
        held = self._message.size
        if request.verb in REWRITING and held + len(data) > MAX_REWRITTEN_BYTES:
            cause = f"the message is over the limit of {MAX_REWRITTEN_BYTES:,} bytes"
            raise RequestError(cause, os.EX_DATAERR)
        is_whole = request.verb in REWRITING or self._inflater
        self._message.add(data if is_whole else data[: self._max_bytes - held])

    def _finish(self, request: Request) -> Request:
        if self._inflater and not self._inflater.eof:
            raise RequestError("the compressed message is cut short")
        request.message = self._message.take()
        return request


def _read_head(data: bytes) -> tuple[Request | None, int]:
    """The request once its head is whole, and where its message begins."""
    if data.startswith(_TLS_HANDSHAKE):
        raise RequestError("TLS is not supported")
    if line := _REQUEST_LINE.match(data):
        request = Request(line[1].decode(), (int(line[2]), int(line[3])))
        if request.verb not in _VERBS:
            raise RequestError(f"unknown verb {request.verb}")
        if request.version < ((1, 5) if request.verb in _BODILESS else (1, 1)):  # no headers
            return request, line.end()
        if blank := BLANK_LINE.search(data, line.end() - 1):
            request.headers = _read_headers(data[line.end() : blank.start()])
            return request, blank.end()
    elif b"\n" in data:
        raise RequestError("the first line is not VERB SPAMC/1.x")
    if len(data) >= MAX_HEAD_BYTES:
        raise RequestError(f"the headers are over the limit of {MAX_HEAD_BYTES:,} bytes")
    return None, 0


def _read_headers(block: bytes) -> dict[str, str]:
    headers = {}
    for line in block.decode(errors="backslashreplace").split("\n") if block else ():
        name, colon, value = line.partition(":")
        if not colon:
            raise RequestError("a header of the request has no colon")
        headers[name.strip().lower()] = value.strip()
    return headers
