"""The asyncio shell around one milter connection."""

import asyncio
import logging
import socket
import time
from typing import cast

from spamd.daemon.scoring_queue import ScoringQueue
from spamd.filtering import Submission, Verdict
from spamd.mail.canonical import bytes_needed
from spamd.protocols.milter.connection import MilterConnection
from spamd.protocols.milter.wire import ProtocolError

log = logging.getLogger(__name__)


class MilterSession(asyncio.Protocol):
    def __init__(self, queue: ScoringQueue, sessions: set["MilterSession"], *, tcp: bool) -> None:
        self.last_heard = time.monotonic()
        self._queue = queue
        self._sessions = sessions
        self._tcp = tcp
        self._connection = MilterConnection(max_bytes=0)
        self._finishing = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._sessions.add(self)
        self._queue.saw_traffic = True

    def connection_lost(self, exc: Exception | None) -> None:
        self._sessions.discard(self)

    def data_received(self, data: bytes) -> None:
        self.last_heard = time.monotonic()
        self._queue.saw_traffic = True
        self._connection.max_bytes = bytes_needed(self._queue.filter.settings.scan.limit_bytes)
        if not self._advance(data) and self._tcp and not self._transport.is_closing():
            # No reply will carry the ACK, and Postfix leaves Nagle's algorithm on, so its next
            # write would wait 40 ms for our delayed one. Linux clears this option by itself.
            tcp = self._transport.get_extra_info("socket")
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def finish(self) -> None:
        """Close as soon as no message is in flight."""
        self._finishing = True
        if not self._connection.in_message:
            self._transport.close()

    def drop(self, cause: str) -> None:
        peer = self._transport.get_extra_info("peername")
        name = f"{peer[0]}:{peer[1]}" if self._tcp and peer else "on the unix socket"
        log.warning("milter %s: %s; closing", name, cause)
        self._transport.abort()

    def _advance(self, data: bytes) -> bool:
        """Whether the data completed any event."""
        try:
            events = self._connection.receive(data)
        except ProtocolError as error:
            self.drop(str(error))
            return False
        for event in events:
            if isinstance(event, bytes):
                self._transport.write(event)
            elif isinstance(event, Submission):
                self._queue.submit(event, self._answer)
            else:
                self._transport.close()
        if self._finishing:
            self.finish()
        return bool(events)

    def _answer(self, verdict: Verdict) -> None:
        if not self._transport.is_closing():
            self._transport.write(self._connection.answer(verdict))
            self._advance(b"")
