"""The milter's side of one connection, as a state machine with no socket, clock or model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NoReturn

import cython
from cython import bint, long, uchar

from spamd.filtering.submission import Envelope, Submission
from spamd.filtering.verdict import Action, Verdict
from spamd.mail.marking import tagged
from spamd.protocols.milter import wire
from spamd.protocols.milter.transaction import Transaction, macro, text
from spamd.protocols.milter.wire import ProtocolError, packet

_ACTIONS = wire.MAY_ADD_HEADER | wire.MAY_CHANGE_HEADER | wire.MAY_QUARANTINE
# MAIL keeps its reply. Postfix holds back events that need none until DATA, and we would not
# know that a message is in flight when we are told to stop.
_FLAGS = (
    wire.LEADING_SPACE
    | sum(flag for event, flag in wire.NO_REPLY.items() if event != wire.MAIL)
    | sum(wire.NOT_SENT[event] for event in (wire.UNKNOWN, wire.DATA, wire.END_OF_HEADERS))
)
_LOCALHOST = ("127.0.0.1", "::1")
"""Mail from sendmail(1) poses as from here, and from port 0."""
_USUAL_PACKET_BYTES = 128 << 10  # no mail server holds us to more, outside a message
_HEAD_BYTES = cython.declare(long, 5)  # the length and the command
_MAX_PACKET_BYTES = cython.declare(long, wire.MAX_PACKET_BYTES)
_MACROS = cython.declare(uchar, wire.MACROS)
_HEADER = cython.declare(uchar, wire.HEADER)
_BODY = cython.declare(uchar, wire.BODY)
_OF_THE_CONNECTION = (wire.CONNECT, wire.HELO)
_CONTINUE = packet(wire.CONTINUE)
_ACCEPT = packet(wire.ACCEPT)
_TEMPFAIL = packet(wire.REPLY_CODE, b"451 4.3.2 The spam filter is busy; try again later\0")
_CLOSING = packet(wire.REPLY_CODE, b"421 4.3.2 The spam filter is stopping; try again later\0")
DEFERRAL = packet(wire.NEGOTIATE, wire.OPTIONS.pack(2, 0, 0)) + _TEMPFAIL
"""The answers to the first two events. Were we only to close, the mail might pass unfiltered."""


@dataclass(frozen=True, slots=True)
class Quit:
    """The mail server has finished with the connection."""


Event = bytes | Submission | Quit
"""Bytes to send; a message that awaits `answer`; or the end. The last two end a list of events."""


class MilterConnection:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        """How much of a message is kept. The rest is read and dropped."""
        self.is_closing = False
        """Whether a new message gets a 421, on which the mail server ends the SMTP session."""
        self._buffer = bytearray()
        self._needed = 0
        self._actions = self._flags = 0
        self._separator = b""
        self._handlers = _FIRST_HANDLERS
        self._replies: dict[int, bytes] = {}
        self._paused = self._has_local_address = False
        self._client_name = self._client_address = ""
        self._macros: dict[int, bytes] = {}  # the last packet for each event, unparsed
        self._headers: list[bytes] = []  # a run of them is cheaper to take whole
        self._transaction: Transaction | None = None

    @property
    def has_negotiated(self) -> bool:
        return self._handlers is _HANDLERS

    @property
    def has_unread(self) -> bool:
        return bool(self._buffer)

    @property
    def held_bytes(self) -> int:
        message = self._transaction.held_bytes if self._transaction else 0
        return message + len(self._buffer) + sum(map(len, self._macros.values()))

    @property
    def is_sheddable(self) -> bool:
        has_message = bool(self._transaction and self._transaction.held_bytes)
        return not self._paused and (has_message or self.held_bytes > _USUAL_PACKET_BYTES)

    def defer_message(self) -> bool:
        """Free it, and answer its end with a 451. False if there is none to free."""
        if not (self._transaction and self._transaction.held_bytes):
            return False
        self._transaction.discard()
        return True

    def receive(self, data: bytes) -> list[Event]:
        """Raises ProtocolError. After `answer`, call it again for what was sent ahead."""
        if self._paused or len(self._buffer) + len(data) < self._needed:
            self._buffer += data
            return []
        events: list[Event] = []
        position: long = 0
        if self._needed > _HEAD_BYTES:  # a packet has begun, and only that need be copied
            position = self._needed - len(self._buffer)
            self._read_packets(b"".join((self._buffer, data[:position])), 0, events)
        elif self._buffer:
            data = b"".join((self._buffer, data))
        self._buffer = bytearray(data[self._read_packets(data, position, events) :])
        self._take_headers()
        return events

    def _read_packets(self, data: bytes, position: long, events: list[Event]) -> long:
        """Adds to `events`, and returns where it has stopped."""
        headers: list[bytes] = self._headers
        macros: dict[int, bytes] = self._macros
        are_headers_silent: bint = _HEADER not in self._replies and self.has_negotiated
        self._needed = _HEAD_BYTES
        is_paused: bint = self._paused
        while position + _HEAD_BYTES <= len(data) and not is_paused:
            length: long = _length_at(data, position)
            command: uchar = data[position + 4]
            start: long = position + _HEAD_BYTES
            end: long = position + 4 + length
            if end > len(data):
                self._needed = 4 + length
                break
            position = end
            if command == _MACROS:  # half of all packets
                # Each header and chunk comes with some that the end of the message has too.
                if length > 2 and data[start] not in (_HEADER, _BODY) and data[start] in _HANDLERS:
                    macros[data[start]] = data[start:end]
            elif command == _HEADER and are_headers_silent:
                headers.append(data[start:end])
            else:
                if event := self._handle(command, data[start:end]):
                    events.append(event)
                are_headers_silent = _HEADER not in self._replies
                is_paused = self._paused
        return position

    def answer(self, verdict: Verdict) -> bytes:
        """The edits and the verdict for the pending `Submission`, to go out in one write."""
        transaction = self._current()
        self._paused = False
        self._end_message()
        if verdict.action is Action.REFUSE:
            return packet(wire.REPLY_CODE, verdict.reply.replace("%", "%%").encode() + b"\0")
        packets = []
        if self._actions & wire.MAY_CHANGE_HEADER:
            for name in verdict.remove_headers:
                # Highest first, since each deletion renumbers the copies after it.
                for index in range(transaction.copies_of(name), 0, -1):
                    packets.append(_change(name.encode(), index, b""))
            if verdict.subject_tag:  # for a header that is missing, a change adds it
                spelling, subject = transaction.subject or (b"Subject", b"")
                subject = tagged(subject, verdict.subject_tag)
                is_verbatim = self._flags & wire.LEADING_SPACE
                packets.append(_change(spelling, 1, subject if is_verbatim else subject.lstrip()))
        if self._actions & wire.MAY_ADD_HEADER:
            space = " " if self._flags & wire.LEADING_SPACE else ""
            for name, value in verdict.add_headers:
                packets.append(packet(wire.ADD_HEADER, f"{name}\0{space}{value}\0".encode()))
        if verdict.action is Action.QUARANTINE and self._actions & wire.MAY_QUARANTINE:
            reason = f"spam probability {verdict.probability:.4f}\0"
            packets.append(packet(wire.QUARANTINE, reason.encode()))
        return b"".join((*packets, _ACCEPT))

    def _handle(self, command: int, payload: bytes) -> Event | None:
        self._take_headers()
        return self._handlers[command](self, payload) or self._replies.get(command)

    def _negotiate(self, payload: bytes) -> bytes:
        if len(payload) < wire.OPTIONS.size:
            raise ProtocolError(f"negotiation of {len(payload)} bytes is too short")
        self._actions, self._flags, self._replies, reply = _agreed(
            *wire.OPTIONS.unpack_from(payload)
        )
        self._separator = b":" if self._flags & wire.LEADING_SPACE else b": "
        self._handlers = _HANDLERS
        return reply

    def _connect(self, payload: bytes) -> None:
        name, _, rest = payload.partition(b"\0")
        self._client_name = text(name)
        # The family; then, unless that is U for unknown, a port and the address.
        self._client_address = text(rest[3:]).removeprefix("IPv6:")
        self._has_local_address = rest[1:3] == b"\0\0" and self._client_address in _LOCALHOST

    def _mail(self, payload: bytes) -> bytes | None:
        own_macros = self._macros.get(wire.MAIL, b"")
        self._end_message()
        self._transaction = Transaction(self.max_bytes, payload, own_macros)
        return _CLOSING if self.is_closing else None

    def _recipient(self, payload: bytes) -> None:
        self._current().add_recipient(payload)

    def _header(self, payload: bytes) -> None:
        self._headers.append(payload)

    def _take_headers(self) -> None:
        if self._headers:
            self._current().add_headers(self._headers, self._separator)
            self._headers.clear()

    def _body(self, payload: bytes) -> None:
        self._current().add_body(payload)

    def _end_of_message(self, payload: bytes) -> Submission | bytes:
        transaction = self._current()
        if transaction.is_discarded:
            self._end_message()
            return _TEMPFAIL
        transaction.add_body(payload)
        self._paused = True
        macros = (*reversed(self._macros.values()), transaction.mail_macros)
        # XCLIENT can claim any address and port. But only mail from sendmail(1) has its queue id
        # as early as MAIL.
        is_local = self._has_local_address and bool(macro(b"i", [transaction.mail_macros]))
        envelope = Envelope(
            macro(b"i", macros),
            self._client_name,
            self._client_address,
            macro(b"{auth_authen}", macros),
            transaction.sender,
            tuple(transaction.recipients),
            is_local=is_local,
            has_more_recipients=transaction.has_more_recipients,
        )
        return Submission(transaction.take_message(), envelope, transaction.all_copies())

    def _end_message(self, _: bytes = b"") -> None:
        self._transaction = None
        for event in self._macros.keys() - _OF_THE_CONNECTION:
            del self._macros[event]

    def _reuse(self, _: bytes) -> None:
        self._transaction = None
        self._macros.clear()
        self._has_local_address = False
        self._client_name = self._client_address = ""

    def _quit(self, _: bytes) -> Quit:
        self._paused = True
        return Quit()

    def _ignore(self, _: bytes) -> None:
        pass

    def _current(self) -> Transaction:
        if self._transaction is None:
            self._transaction = Transaction(self.max_bytes)
        return self._transaction


@cython.cfunc
def _length_at(data: bytes, start: long) -> long:
    length: long = 0
    for at in range(start, start + 4):
        length = length << 8 | data[at]
    if not 0 < length <= _MAX_PACKET_BYTES:
        raise ProtocolError(
            f"packet of {length:,} bytes is outside the limits of 1 and {wire.MAX_PACKET_BYTES:,}"
        )
    return length


@lru_cache(maxsize=8)
def _agreed(version: int, actions: int, flags: int) -> tuple[int, int, dict[int, bytes], bytes]:
    """The actions, the flags, the reply to each event that gets one, and that to the offer."""
    if version < 2:
        raise ProtocolError(f"protocol version {version} is below 2")
    actions, flags = actions & _ACTIONS, flags & _FLAGS
    replies = {event: _CONTINUE for event, flag in wire.NO_REPLY.items() if not flags & flag}
    options = wire.OPTIONS.pack(min(version, wire.VERSION), actions, flags)
    return actions, flags, replies, packet(wire.NEGOTIATE, options)


class _Handlers(dict[int, Callable[[MilterConnection, bytes], Event | None]]):
    def __missing__(self, command: int) -> NoReturn:
        if command in _HANDLERS:
            raise ProtocolError(f"command {chr(command)!a} came before the negotiation")
        raise ProtocolError(f"unknown command {chr(command)!a}")


def _change(name: bytes, index: int, value: bytes) -> bytes:
    return packet(wire.CHANGE_HEADER, b"%s%s\0%s\0" % (wire.LENGTH.pack(index), name, value))


_HANDLERS = _Handlers(
    {
        wire.NEGOTIATE: MilterConnection._negotiate,
        wire.CONNECT: MilterConnection._connect,
        wire.HELO: MilterConnection._ignore,
        wire.MAIL: MilterConnection._mail,
        wire.RCPT: MilterConnection._recipient,
        wire.DATA: MilterConnection._ignore,
        wire.UNKNOWN: MilterConnection._ignore,
        wire.HEADER: MilterConnection._header,
        wire.END_OF_HEADERS: MilterConnection._ignore,
        wire.BODY: MilterConnection._body,
        wire.END_OF_MESSAGE: MilterConnection._end_of_message,
        wire.ABORT: MilterConnection._end_message,
        wire.QUIT_AND_REUSE: MilterConnection._reuse,
        wire.QUIT: MilterConnection._quit,
    }
)
_FIRST_HANDLERS = _Handlers({wire.NEGOTIATE: _HANDLERS[wire.NEGOTIATE]})
