"""What the connections of all listeners have in common: their limits, and when they end."""

import asyncio
import logging
import time
from typing import ClassVar, cast

from spamd.config.settings import Listener, Settings
from spamd.daemon.counters import COUNTERS
from spamd.daemon.occupancy import Occupancy
from spamd.daemon.scorer import Scorer

log = logging.getLogger(__name__)


class Session(asyncio.Protocol):
    listener: ClassVar[Listener]
    refusal: ClassVar[bytes] = b""
    """What a client that is not allowed is told."""
    deferral: ClassVar[bytes]
    """What one is told for which there is no room."""
    descriptors: ClassVar[int] = 1

    def __init__(self, scorer: Scorer, occupancy: Occupancy, peer: tuple[str, int] | None):
        """`peer` is None on a unix socket."""
        self.opened = self.last_heard = time.monotonic()
        self._scorer = scorer
        self._occupancy = occupancy
        self._peer = peer

    @property
    def settings(self) -> Settings:
        return self._scorer.filter.settings

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast("asyncio.Transport", transport)
        self._occupancy.enter(self)
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._occupancy.leave(self)
        super().connection_lost(exc)

    def finish(self) -> None:
        """Close as soon as no mail would suffer. This is called until the session ends."""
        raise NotImplementedError

    def drop(self, cause: str) -> None:
        self._warn(f"{cause}; closing")
        self._socket.abort()

    @property
    def is_sheddable(self) -> bool:
        """Not once its message is being scored or passed on."""
        raise NotImplementedError

    def shed(self, cause: str) -> None:
        """Free the memory of the message, and have its sender try again."""
        COUNTERS.add("turned_away", self.listener)
        if self._defer_message():
            self._warn(f"{cause}; deferring it")
        else:
            self.drop(cause)

    def _defer_message(self) -> bool:
        """False if only closing would do that."""
        return False

    def _hold(self, size: int) -> None:
        self._occupancy.hold(self, size, self.settings.limits)

    def _note_traffic(self) -> None:
        self.last_heard = time.monotonic()

    def _warn(self, text: str) -> None:
        log.warning("%s %s: %s", self.listener, peer_name(self._peer), text)


def peer_name(peer: tuple[str, int] | None) -> str:
    return f"{peer[0]}:{peer[1]}" if peer else "on the unix socket"
