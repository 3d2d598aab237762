"""What the connections of all listeners have in common: who may connect, and when they end."""

import asyncio
import logging
import time
from typing import ClassVar, cast

from spamd.config.addresses import is_allowed
from spamd.config.settings import Listener, Settings
from spamd.daemon.scoring_queue import ScoringQueue

log = logging.getLogger(__name__)


class Session(asyncio.Protocol):
    listener: ClassVar[Listener]
    refusal: ClassVar[bytes] = b""
    """What a client that is not allowed is told."""

    def __init__(self, queue: ScoringQueue, sessions: set["Session"], peer: tuple[str, int] | None):
        """`peer` is None on a unix socket."""
        self.last_heard = time.monotonic()
        self._queue = queue
        self._sessions = sessions
        self._peer = peer

    @property
    def settings(self) -> Settings:
        return self._queue.filter.settings

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast("asyncio.Transport", transport)
        self._sessions.add(self)
        self._queue.saw_traffic = True
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._sessions.discard(self)
        super().connection_lost(exc)

    def finish(self) -> None:
        """Close as soon as no message is in flight. This is called until the session ends."""
        raise NotImplementedError

    def drop(self, cause: str) -> None:
        self._warn(f"{cause}; closing")
        self._socket.abort()

    def _note_traffic(self) -> None:
        self.last_heard = time.monotonic()
        self._queue.saw_traffic = True

    def _warn(self, text: str) -> None:
        log.warning("%s %s: %s", self.listener, _peer_name(self._peer), text)


class Gate(asyncio.Protocol):
    """Hands a new connection to a session, if its client is allowed."""

    def __init__(self, kind: type[Session], queue: ScoringQueue, sessions: set[Session]) -> None:
        self._kind = kind
        self._queue = queue
        self._sessions = sessions

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        kind, name = self._kind, transport.get_extra_info("peername")
        peer = name[:2] if isinstance(name, tuple) else None
        clients = self._queue.filter.settings.of(kind.listener).clients
        if name is None:  # it has gone already
            transport.close()
        elif peer and not is_allowed(peer[0], clients):
            log.warning(
                "%s %s: not in %s.clients; closing",
                *(kind.listener, _peer_name(peer), kind.listener),
            )
            cast("asyncio.Transport", transport).write(kind.refusal)
            transport.close()
        else:
            session = kind(self._queue, self._sessions, peer)
            transport.set_protocol(session)
            session.connection_made(transport)


def _peer_name(peer: tuple[str, int] | None) -> str:
    return f"{peer[0]}:{peer[1]}" if peer else "on the unix socket"
