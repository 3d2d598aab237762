"""Limit the time that one message may take."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NoReturn


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise TimeoutError after this much processor time, so a busy host causes no fault."""
    _handle_deadlines()
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@cache
def _handle_deadlines() -> None:
    def expire(*_: object) -> NoReturn:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, expire)
