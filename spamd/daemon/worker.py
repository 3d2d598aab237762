"""A worker process: serves connections until it is told to stop, or its supervisor is gone."""

import asyncio
import gc
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvloop

from spamd.config.settings import Settings
from spamd.daemon import control
from spamd.daemon.listeners import BACKLOG, Listeners
from spamd.daemon.milter_session import MilterSession
from spamd.daemon.proxy.session import ProxySession
from spamd.daemon.scoring_queue import ScoringQueue
from spamd.daemon.session import Gate, Session
from spamd.daemon.spamc_session import SpamcSession
from spamd.filtering import Filter

_OBJECTS_A_COLLECTION = 10_000
"""At Python's 700, each connection's objects are searched several times while they are in use."""
_SESSIONS = (MilterSession, ProxySession, SpamcSession)


def run_worker(
    listeners: Listeners, supervisor: socket.socket, first: Callable[[], Filter]
) -> None:
    # These reach the whole process group, from a terminal or pkill. The supervisor acts on them.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    uvloop.run(_serve(listeners, supervisor, first))


async def _serve(
    listeners: Listeners, supervisor: socket.socket, first: Callable[[], Filter]
) -> None:
    loop = asyncio.get_running_loop()
    queue = ScoringQueue(first())
    sessions: set[Session] = set()
    stop = asyncio.Event()

    def on_control() -> None:
        if mail_filter := control.receive_filter(supervisor):
            queue.filter = mail_filter
            with suppress(OSError):
                supervisor.send(b".")
        else:
            loop.remove_reader(supervisor)
            stop.set()

    loop.add_reader(supervisor, on_control)
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())

    servers = [
        await loop.create_server(
            partial(Gate, kind, queue, sessions), sock=listeners[kind.listener], backlog=BACKLOG
        )
        for kind in _SESSIONS
        if kind.listener in listeners
    ]
    while not stop.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 1)
        _drop_idle(sessions, queue.filter.settings)
    for server in servers:
        server.close()
    await _drain(sessions, queue.filter.settings.stop_timeout)


def _drop_idle(sessions: set[Session], settings: Settings) -> None:
    now = time.monotonic()
    for session in list(sessions):
        limit = settings.of(session.listener).idle_timeout
        if now - session.last_heard > limit:
            session.drop(f"silent for over the limit of {limit:g} seconds")


async def _drain(sessions: set[Session], limit: float) -> None:
    give_up = time.monotonic() + limit
    while time.monotonic() < give_up:
        await asyncio.sleep(0.02)  # also lets a connection that was just accepted show itself
        if not sessions:
            return
        for session in list(sessions):
            session.finish()
    for session in list(sessions):
        session.drop(f"message still unfinished {limit:g} seconds after the order to stop")
