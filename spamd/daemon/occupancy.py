"""A worker's connections and the mail that they hold in memory, against their limits."""

import resource
from typing import TYPE_CHECKING

from spamd.config.settings import Limits

if TYPE_CHECKING:
    from spamd.daemon.session import Session

MAX_LINGERING = 128
"""Connections that have been turned away, and are open only so that they can read why."""
_OTHER_DESCRIPTORS = 96
_SMALL_BYTES = 1 << 20
"""If all the others together hold less, a message counts as alone."""


class Occupancy:
    def __init__(self) -> None:
        self.sessions: dict[Session, int] = {}
        """With the bytes that each holds."""
        self.lingering = 0
        self._bytes = self._descriptors = 0
        self._max_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    def enter(self, session: "Session") -> None:
        self.sessions[session] = 0
        self._descriptors += session.descriptors

    def leave(self, session: "Session") -> None:
        self._bytes -= self.sessions.pop(session)
        self._descriptors -= session.descriptors

    def reason_to_refuse(self, limits: Limits) -> str:
        if len(self.sessions) >= limits.connections:
            return f"{limits.connections:,} connections are open, which is limits.connections"
        if self._descriptors + MAX_LINGERING + _OTHER_DESCRIPTORS >= self._max_descriptors:
            return f"the limit of {self._max_descriptors:,} open files is near"
        return ""

    def hold(self, session: "Session", size: int, limits: Limits) -> None:
        """Past the limit, the largest message is deferred. One that is alone never is."""
        if (before := self.sessions.get(session)) is None:
            return
        self._bytes += size - before
        self.sessions[session] = size
        if size > before and self._bytes > limits.memory_mib << 20:
            sheddable = (each for each, held in self.sessions.items() if held and each.is_sheddable)
            largest = max(sheddable, key=self.sessions.__getitem__, default=None)
            if largest and self.sessions[largest] < self._bytes - _SMALL_BYTES:
                self._bytes -= self.sessions[largest]
                self.sessions[largest] = 0
                largest.shed("its message is the largest, and limits.memory_mib is reached")


def allow_all_descriptors() -> None:
    """The usual soft limit of 1,024 is for programs that use select()."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < hard:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
