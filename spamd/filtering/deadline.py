"""Limit the time that one message may take."""

import signal
from functools import cache
from typing import NoReturn


class Deadline:
    """Raises TimeoutError after so much processor time, so a busy host causes no fault.

    Compiled code runs on to its next step in Python. Its own time is bounded by the budget.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __enter__(self) -> None:
        _handle_deadlines()
        signal.setitimer(signal.ITIMER_VIRTUAL, self._seconds)

    def __exit__(self, *_: object) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@cache
def _handle_deadlines() -> None:
    def expire(*_: object) -> NoReturn:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, expire)
