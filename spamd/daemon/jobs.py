"""Which processes the settings call for."""

import importlib
import os
import socket
from collections.abc import Callable
from functools import partial

from spamd.config.settings import Settings
from spamd.daemon.aside import Task, run_aside
from spamd.daemon.listeners import Listeners
from spamd.daemon.pool import Job
from spamd.daemon.worker import run_worker
from spamd.filtering.filter import Filter

_SHARED_MODULES = ("spamd.classify.explanation", "spamd.mail.markup", "turbohtml.detect")
"""Commands import these on demand. In a worker, a message would wait for that."""


def all_jobs(
    settings: Settings, listeners: Listeners, size: int, first: Callable[[], Filter]
) -> list[Job]:
    """The workers come first. `first` is called in each new process."""
    for name in _SHARED_MODULES:
        importlib.import_module(name)
    tasks = [("monitor", _monitoring(each, size)) for name, each in listeners if name == "metrics"]
    if settings.sharing.role == "follow":
        tasks.append(("follower", _following()))
    workers = [Job("worker", partial(run_worker, listeners, first))] * size
    return workers + [Job(name, partial(run_aside, task, first)) for name, task in tasks]


def _monitoring(listener: socket.socket, workers: int) -> Task:
    from spamd.daemon.monitor import Monitor  # noqa: PLC0415 - each worker would carry it

    return lambda current: Monitor(listener, range(1, workers + 1), current).serve_forever()


def _following() -> Task:
    from spamd.daemon.follower import Follower  # noqa: PLC0415 - each worker would carry it

    supervisor = os.getpid()
    return lambda current: Follower(supervisor, current).run()
