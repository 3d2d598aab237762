"""A time limit that costs next to nothing to set and to lift, since it seldom runs out."""

import asyncio
from collections.abc import Callable


class Deadline:
    def __init__(self, on_expiry: Callable[[], None]) -> None:
        self._on_expiry = on_expiry
        self._loop = asyncio.get_running_loop()
        self._due: float | None = None
        self._timer: asyncio.TimerHandle | None = None

    def set(self, due: float) -> None:
        self._due = due
        if not self._timer or due < self._timer.when():
            self._arm(due)

    def lift(self) -> None:
        self._due = None

    def cancel(self) -> None:
        self._due = None
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _arm(self, due: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(due, self._check)

    def _check(self) -> None:
        self._timer = None
        if self._due is not None and self._due > self._loop.time():
            self._arm(self._due)
        elif self._due is not None:
            self._on_expiry()
