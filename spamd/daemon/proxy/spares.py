"""Connections to the next hop that one client has done with, kept a moment for the next."""

import asyncio

from spamd.daemon.proxy.next_hop import NextHop, Route

_KEEP_SECONDS = 0.1
"""Enough under load, where connecting costs more than scoring. Each ties up a Postfix process."""
_MAX_MESSAGES = 100
"""So that a `postfix reload` reaches that process too."""


class Spares:
    def __init__(self) -> None:
        self._hops: dict[NextHop, asyncio.TimerHandle] = {}

    def keep(self, hop: NextHop) -> None:
        """`hop` is between transactions."""
        if hop.is_open and 0 < hop.messages < _MAX_MESSAGES:
            self._hops[hop] = asyncio.get_running_loop().call_later(_KEEP_SECONDS, self._end, hop)
        else:
            hop.quit()

    def take(self, route: Route) -> NextHop | None:
        while self._hops:
            hop, timer = self._hops.popitem()
            timer.cancel()
            if hop.serves(route):
                return hop
            hop.quit()
        return None

    def _end(self, hop: NextHop) -> None:
        del self._hops[hop]
        hop.quit()
