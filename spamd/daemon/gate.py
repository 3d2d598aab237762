"""Hand a new connection to a session, if its client is allowed and there is room."""

import asyncio
import logging
from typing import cast

from spamd.config.addresses import is_allowed
from spamd.daemon.counters import COUNTERS
from spamd.daemon.occupancy import MAX_LINGERING, Occupancy
from spamd.daemon.scorer import Scorer
from spamd.daemon.session import Session, peer_name

log = logging.getLogger(__name__)

_LINGER_SECONDS = 2


class Gate(asyncio.Protocol):
    def __init__(self, kind: type[Session], scorer: Scorer, occupancy: Occupancy) -> None:
        self._kind = kind
        self._scorer = scorer
        self._occupancy = occupancy
        self._is_lingering = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        kind, name = self._kind, transport.get_extra_info("peername")
        peer = name[:2] if isinstance(name, tuple) else None
        settings, stream = self._scorer.filter.settings, cast("asyncio.Transport", transport)
        if name is None:  # it has gone already
            stream.close()
        elif peer and not is_allowed(peer[0], settings.of(kind.listener).clients):
            log.warning(
                "%s %s: not in %s.clients; closing", kind.listener, peer_name(peer), kind.listener
            )
            stream.write(kind.refusal)
            stream.close()
        elif reason := self._occupancy.reason_to_refuse(settings.limits):
            log.warning("%s %s: %s; deferring", kind.listener, peer_name(peer), reason)
            COUNTERS.add("turned_away", kind.listener)
            stream.write(kind.deferral)
            self._linger(stream)
        else:
            session = kind(self._scorer, self._occupancy, peer)
            stream.set_protocol(session)
            session.connection_made(stream)

    def connection_lost(self, exc: Exception | None) -> None:
        self._occupancy.lingering -= self._is_lingering

    def _linger(self, stream: asyncio.Transport) -> None:
        """A client that cannot even write would not read the deferral."""
        if self._occupancy.lingering >= MAX_LINGERING:
            stream.close()
            return
        self._is_lingering = True
        self._occupancy.lingering += 1
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, stream.close)
