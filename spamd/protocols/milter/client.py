"""The mail server's side of the milter protocol, sending what Postfix sends."""

import socket
from dataclasses import dataclass, field
from typing import Self

from spamd.filtering.submission import Envelope
from spamd.mail.headers import split_message
from spamd.protocols.milter import wire
from spamd.protocols.milter.wire import ProtocolError, packet

OFFER = packet(wire.NEGOTIATE, wire.OPTIONS.pack(wire.VERSION, 0x1FF, 0x1FFFFF))
_CHUNK_BYTES = 65_535


@dataclass(frozen=True, slots=True)
class Outcome:
    headers: dict[str, str] = field(default_factory=dict)
    """Those that the milter added."""
    refusal: str = ""


def session_writes(flags: int, raw: bytes, envelope: Envelope) -> list[bytes]:
    """One message under the agreed `flags`, as writes that are each due one reply."""
    queue_id = b"i\0%s\0" % envelope.queue_id.encode()
    login = b"{auth_authen}\0%s\0" % envelope.login.encode() if envelope.login else b""
    client = f"{envelope.client_name}\0004\1\1{envelope.client_address}\0".encode()
    raw = raw.replace(b"\r\n", b"\n")
    fields, body_start = split_message(raw)
    body = raw[body_start:]
    body = body.replace(b"\n", b"\r\n")
    space = b" " if flags & wire.LEADING_SPACE else b""
    events = [
        (wire.CONNECT, b"j\0localhost\0", client),
        (wire.HELO, b"", envelope.client_name.encode() + b"\0"),
        (wire.MAIL, login, f"<{envelope.sender}>\0".encode()),
        *[(wire.RCPT, b"", f"<{address}>\0".encode()) for address in envelope.recipients],
        (wire.DATA, queue_id, b""),
        *[(wire.HEADER, queue_id, b"%s\0%s%s\0" % (name, space, value)) for name, value in fields],
        (wire.END_OF_HEADERS, queue_id, b""),
        *[
            (wire.BODY, queue_id, body[start : start + _CHUNK_BYTES])
            for start in range(0, len(body), _CHUNK_BYTES)
        ],
        (wire.END_OF_MESSAGE, queue_id, b""),
    ]
    writes, pending = [], []
    for command, macros, data in events:
        pending.append(packet(wire.MACROS, b"%c%s" % (command, macros)))
        if not flags & wire.NOT_SENT.get(command, 0):
            pending.append(packet(command, data))
            if not flags & wire.NO_REPLY.get(command, 0):
                writes.append(b"".join(pending))
                pending = []
    return writes


class MilterClient:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._replies = connection.makefile("rb")
        connection.sendall(OFFER)
        self.flags: int = wire.OPTIONS.unpack_from(self._read()[1])[2]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.close()
        self._socket.close()

    def send(self, raw: bytes, envelope: Envelope) -> Outcome:
        outcome = Outcome()
        for write in session_writes(self.flags, raw, envelope):
            outcome = self.exchange(write)
        return outcome

    def exchange(self, write: bytes) -> Outcome:
        self._socket.sendall(write)
        headers = {}
        while True:
            command, data = self._read()
            if command == wire.ADD_HEADER:
                name, value, _ = data.decode().split("\0")
                headers[name] = value.strip()
            elif command == wire.REPLY_CODE:
                return Outcome(headers, data[:-1].decode().replace("%%", "%"))
            elif command in (wire.CONTINUE, wire.ACCEPT):
                return Outcome(headers)

    def _read(self) -> tuple[int, bytes]:
        prefix = self._replies.read(wire.LENGTH.size)
        if len(prefix) < wire.LENGTH.size:
            raise ProtocolError("the milter closed the connection")
        data = self._replies.read(*wire.LENGTH.unpack(prefix))
        return data[0], data[1:]
