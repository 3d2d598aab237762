"""The asyncio shell around one milter connection."""

import asyncio
import socket
import time

from spamd.daemon.logs import action_of, log_message
from spamd.daemon.occupancy import Occupancy
from spamd.daemon.scorer import Scorer
from spamd.daemon.session import Session
from spamd.filtering.submission import Submission
from spamd.mail.canonical import bytes_needed
from spamd.protocols.milter.connection import DEFERRAL, MilterConnection
from spamd.protocols.milter.wire import ProtocolError


class MilterSession(Session):
    listener = "milter"
    deferral = DEFERRAL

    def __init__(self, scorer: Scorer, occupancy: Occupancy, peer: tuple[str, int] | None):
        super().__init__(scorer, occupancy, peer)
        self._connection = MilterConnection(max_bytes=0)
        self._serving_until: float | None = None

    def data_received(self, data: bytes) -> None:
        self._note_traffic()
        self._connection.max_bytes = bytes_needed(self.settings.scan.limit_bytes)
        if not self._advance(data) and self._peer and not self._socket.is_closing():
            # No reply will carry the ACK, and Postfix leaves Nagle's algorithm on, so its next
            # write would wait 40 ms for our delayed one. Linux clears this option by itself.
            tcp = self._socket.get_extra_info("socket")
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def pause_writing(self) -> None:
        self._socket.pause_reading()

    def resume_writing(self) -> None:
        self._socket.resume_reading()

    def finish(self) -> None:
        """Postfix never reconnects within an SMTP session. Were we to close between two messages,
        the rest of that session's mail would get the default action, and so pass unfiltered."""
        now = time.monotonic()
        self._serving_until = self._serving_until or now + self.settings.stop_timeout / 4
        self._connection.is_closing = now >= self._serving_until
        if not self._connection.has_negotiated:
            self._socket.close()

    @property
    def is_sheddable(self) -> bool:
        return self._connection.is_sheddable

    def _defer_message(self) -> bool:
        return self._connection.defer_message()

    def _advance(self, data: bytes) -> bool:
        """Whether the data completed any event."""
        if self._socket.is_closing():
            return False
        try:
            events = self._connection.receive(data)
        except ProtocolError as error:
            self.drop(str(error))
            return False
        for event in events:
            if isinstance(event, bytes):
                self._socket.write(event)
            elif isinstance(event, Submission):
                self._answer(event)
            else:
                self._socket.close()
        self._hold(self._connection.held_bytes)
        return bool(events)

    def _answer(self, submission: Submission) -> None:
        verdict, seconds = self._scorer.verdict_for(submission)
        log_message(submission, verdict, seconds, action_of(verdict))
        self._socket.write(self._connection.answer(verdict))
        self._scorer.collect(submission, verdict)
        if self._connection.has_unread:  # in a turn of its own, so that others are served too
            asyncio.get_running_loop().call_soon(self._advance, b"")
