"""A worker process: serves connections until it is told to stop, or its supervisor is gone."""

import asyncio
import gc
import signal
import socket
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

import uvloop

from spamd.config.settings import Settings
from spamd.daemon import control
from spamd.daemon.counters import COUNTERS
from spamd.daemon.gate import Gate
from spamd.daemon.listeners import BACKLOG, Listeners
from spamd.daemon.milter_session import MilterSession
from spamd.daemon.occupancy import Occupancy, allow_all_descriptors
from spamd.daemon.proxy.session import ProxySession
from spamd.daemon.scorer import Scorer
from spamd.daemon.session import Session
from spamd.daemon.spamc_session import SpamcSession
from spamd.filtering.filter import Filter

_OBJECTS_A_COLLECTION = 10_000
"""At Python's 700, each connection's objects are searched several times while they are in use."""
_NEW_SECONDS = 1
"""A connection that was accepted just before the order to stop may still begin its message."""
_SESSIONS = (MilterSession, ProxySession, SpamcSession)


def run_worker(
    listeners: Listeners, first: Callable[[], Filter], supervisor: socket.socket
) -> None:
    allow_all_descriptors()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    uvloop.run(_serve(listeners, supervisor, first))


async def _serve(
    listeners: Listeners, supervisor: socket.socket, first: Callable[[], Filter]
) -> None:
    loop = asyncio.get_running_loop()
    scorer = Scorer(first())
    occupancy = Occupancy()
    sessions = occupancy.sessions
    stop = asyncio.Event()

    def on_control() -> None:
        if mail_filter := control.receive_filter(supervisor):
            scorer.filter = mail_filter
        else:
            loop.remove_reader(supervisor)
            stop.set()

    loop.add_reader(supervisor, on_control)
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())

    servers = [
        await loop.create_server(
            partial(Gate, kind, scorer, occupancy), sock=listener, backlog=BACKLOG
        )
        for kind in _SESSIONS
        for name, listener in listeners
        if name == kind.listener
    ]
    while not stop.is_set():
        COUNTERS.beat()
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 1)
        _drop_idle(sessions, scorer.filter.settings)
    for server in servers:
        server.close()
    await _drain(sessions, scorer.filter.settings.stop_timeout)


def _drop_idle(sessions: Collection[Session], settings: Settings) -> None:
    now = time.monotonic()
    for session in list(sessions):
        limit = settings.of(session.listener).idle_timeout
        if now - session.last_heard > limit:
            session.drop(f"silent for over the limit of {limit:g} seconds")


async def _drain(sessions: Collection[Session], limit: float) -> None:
    give_up = time.monotonic() + limit
    while time.monotonic() < give_up:
        COUNTERS.beat()
        await asyncio.sleep(0.02)  # also lets a connection that was just accepted show itself
        if not sessions:
            return
        for session in list(sessions):
            if time.monotonic() - session.opened > _NEW_SECONDS:
                session.finish()
    for session in list(sessions):
        session.drop(f"still unfinished {limit:g} seconds after the order to stop")
