"""A process beside the workers, for work that blocks."""

import select
import signal
import socket
import threading
from collections.abc import Callable

from spamd.daemon import control
from spamd.daemon.counters import COUNTERS
from spamd.filtering.filter import Filter

Task = Callable[[Callable[[], Filter]], None]
"""It never returns. Its argument gives the settings and the model in force."""


def run_aside(task: Task, first: Callable[[], Filter], supervisor: socket.socket) -> None:
    """The task has a thread of its own, so that no reload waits for it."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    current = first()
    thread = threading.Thread(target=task, args=(lambda: current,), daemon=True)
    thread.start()
    while thread.is_alive():
        COUNTERS.beat()
        if select.select([supervisor], [], [], 1)[0]:
            if not (received := control.receive_filter(supervisor)):
                return
            current = received
