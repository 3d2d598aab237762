"""The milter's side of one connection, as a state machine with no socket, clock or model."""

from collections.abc import Callable
from dataclasses import dataclass

from spamd.filtering import Action, Envelope, Submission, Verdict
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
_CONTINUE = packet(wire.CONTINUE)
_ACCEPT = packet(wire.ACCEPT)


@dataclass(frozen=True, slots=True)
class Quit:
    """The mail server has finished with the connection."""


Event = bytes | Submission | Quit
"""Bytes to send; a message that awaits `answer`; or the end. The last two end a list of events."""


class MilterConnection:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        """How much of a message is kept. The rest is read and dropped."""
        self._buffer = bytearray()
        self._needed = 0
        self._actions = self._flags = 0
        self._answered: frozenset[int] = frozenset()
        self._negotiated = self._paused = False
        self._client_name = self._client_address = self._helo = ""
        self._macros: dict[bytes, bytes] = {}  # the last packet for each event, unparsed
        self._transaction: Transaction | None = None

    @property
    def in_message(self) -> bool:
        return self._transaction is not None

    def receive(self, data: bytes) -> list[Event]:
        """Raises ProtocolError. After `answer`, call it again for what was sent ahead."""
        if self._buffer or self._paused:
            self._buffer += data
            if self._paused or len(self._buffer) < self._needed:
                return []
            data = bytes(self._buffer)
        events: list[Event] = []
        position, size = 0, len(data)
        unpack_length = wire.LENGTH.unpack_from
        self._needed = 4
        while position + 4 <= size and not self._paused:
            (length,) = unpack_length(data, position)
            if not 0 < length <= wire.MAX_PACKET_BYTES:
                raise ProtocolError(
                    f"packet of {length:,} bytes is outside the limits of 1 and "
                    f"{wire.MAX_PACKET_BYTES:,}"
                )
            end = position + 4 + length
            if end > size:
                self._needed = 4 + length
                break
            command, payload = data[position + 4], data[position + 5 : end]
            position = end
            if command == wire.MACROS:  # half of all packets
                if length > 2:
                    self._note_macros(payload)
            elif event := self._handle(command, payload):
                events.append(event)
        self._buffer = bytearray(data[position:])
        return events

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
                    deletion = b"%s%s\0\0" % (wire.LENGTH.pack(index), name.encode())
                    packets.append(packet(wire.CHANGE_HEADER, deletion))
        if self._actions & wire.MAY_ADD_HEADER:
            space = " " if self._flags & wire.LEADING_SPACE else ""
            for name, value in verdict.add_headers:
                packets.append(packet(wire.ADD_HEADER, f"{name}\0{space}{value}\0".encode()))
        if verdict.action is Action.QUARANTINE and self._actions & wire.MAY_QUARANTINE:
            reason = f"spam probability {verdict.probability:.4f}\0"
            packets.append(packet(wire.QUARANTINE, reason.encode()))
        return b"".join((*packets, _ACCEPT))

    def _handle(self, command: int, payload: bytes) -> Event | None:
        if not self._negotiated and command != wire.NEGOTIATE:
            raise ProtocolError(f"command {chr(command)!a} came before the negotiation")
        handler = _HANDLERS.get(command)
        if handler is None:
            raise ProtocolError(f"unknown command {chr(command)!a}")
        return handler(self, payload) or (_CONTINUE if command in self._answered else None)

    def _negotiate(self, payload: bytes) -> bytes:
        if len(payload) < wire.OPTIONS.size:
            raise ProtocolError(f"negotiation of {len(payload)} bytes is too short")
        version, actions, flags = wire.OPTIONS.unpack_from(payload)
        if version < 2:
            raise ProtocolError(f"protocol version {version} is below 2")
        self._negotiated = True
        self._actions, self._flags = actions & _ACTIONS, flags & _FLAGS
        self._answered = frozenset(
            [e for e, flag in wire.NO_REPLY.items() if not self._flags & flag]
        )
        agreed = wire.OPTIONS.pack(min(version, wire.VERSION), self._actions, self._flags)
        return packet(wire.NEGOTIATE, agreed)

    def _note_macros(self, payload: bytes) -> None:
        if payload[0] in _HANDLERS:
            self._macros[payload[:1]] = payload

    def _connect(self, payload: bytes) -> None:
        name, _, rest = payload.partition(b"\0")
        self._client_name = text(name)
        # The family; then, unless that is U for unknown, a port and the address.
        self._client_address = text(rest[3:]).removeprefix("IPv6:")

    def _greet(self, payload: bytes) -> None:
        self._helo = text(payload)

    def _mail(self, payload: bytes) -> None:
        own_macros = self._macros.get(b"M", b"")
        self._end_message()
        self._transaction = Transaction(self.max_bytes, payload, own_macros)

    def _recipient(self, payload: bytes) -> None:
        self._current().add_recipient(payload)

    def _header(self, payload: bytes) -> None:
        separator = b":" if self._flags & wire.LEADING_SPACE else b": "
        self._current().add_header(payload, separator)

    def _body(self, payload: bytes) -> None:
        self._current().add_body(payload)

    def _end_of_message(self, payload: bytes) -> Submission:
        transaction = self._current()
        transaction.add_body(payload)
        self._paused = True
        macros = (*reversed(self._macros.values()), transaction.mail_macros)
        envelope = Envelope(
            macro(b"i", macros),
            self._client_name,
            self._client_address,
            self._helo,
            macro(b"{auth_authen}", macros),
            transaction.sender,
            tuple(transaction.recipients),
        )
        return Submission(transaction.take_message(), envelope, transaction.all_copies())

    def _end_message(self, _: bytes = b"") -> None:
        self._transaction = None
        self._macros = {
            event: self._macros[event] for event in (b"C", b"H") if event in self._macros
        }

    def _reuse(self, _: bytes) -> None:
        self._transaction = None
        self._macros = {}
        self._client_name = self._client_address = self._helo = ""

    def _quit(self, _: bytes) -> Quit:
        self._paused = True
        return Quit()

    def _ignore(self, _: bytes) -> None:
        pass

    def _current(self) -> Transaction:
        if self._transaction is None:
            self._transaction = Transaction(self.max_bytes)
        return self._transaction


_HANDLERS: dict[int, Callable[[MilterConnection, bytes], Event | None]] = {
    wire.NEGOTIATE: MilterConnection._negotiate,
    wire.CONNECT: MilterConnection._connect,
    wire.HELO: MilterConnection._greet,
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
