"""A milter load generator: a connection a message, with every packet encoded beforehand."""

import select
import socket
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from spamd.filtering import Envelope
from spamd.protocols.milter import wire
from spamd.protocols.milter.client import OFFER, MilterClient, session_writes

_ENVELOPE = Envelope(
    queue_id="4F3A21C0DE",
    client_name="mx.example.net",
    client_address="192.0.2.1",
    helo="mx.example.net",
    sender="news@example.net",
    recipients=("inbox@example.org",),
)
_GOODBYE = wire.packet(wire.ABORT) + wire.packet(wire.QUIT)
_VERDICTS = (wire.NEGOTIATE, wire.CONTINUE, wire.ACCEPT)
_FAILURES = b"trdy"


@dataclass(frozen=True)
class Load:
    per_second: float
    p99_seconds: float
    generator_busy: float
    """The share of the time that the generator itself was running."""


@dataclass
class _Session:
    socket: socket.socket
    writes: Iterator[bytes]
    start: float = field(default_factory=time.perf_counter)
    unread: bytes = b""


def run_load(port: int, messages: Sequence[bytes], concurrency: int) -> Load:
    address = ("127.0.0.1", port)
    with MilterClient(socket.create_connection(address)) as client:
        scripts = [session_writes(client.flags, raw, _ENVELOPE) for raw in messages]
    scripts.reverse()
    sessions: dict[int, _Session] = {}
    latencies = []
    start, processor_start = time.perf_counter(), time.process_time()
    with select.epoll() as poller:
        while scripts or sessions:
            while scripts and len(sessions) < concurrency:
                session = _Session(socket.socket(), iter(scripts.pop()))
                session.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                session.socket.connect(address)
                session.socket.sendall(OFFER)
                sessions[session.socket.fileno()] = session
                poller.register(session.socket, select.EPOLLIN)
            ready = poller.poll(60)
            if not ready:
                raise RuntimeError("the milter has stopped answering")
            for descriptor, _ in ready:
                session = sessions[descriptor]
                if _is_answered(session):
                    write = next(session.writes, _GOODBYE)
                    session.socket.sendall(write)
                    if write is _GOODBYE:
                        latencies.append(time.perf_counter() - session.start)
                        sessions.pop(descriptor).socket.close()
    seconds = time.perf_counter() - start
    p99 = statistics.quantiles(latencies, n=100, method="inclusive")[-1]
    return Load(len(messages) / seconds, p99, (time.process_time() - processor_start) / seconds)


def _is_answered(session: _Session) -> bool:
    data = session.socket.recv(65536)
    if not data or b"unscored" in data:
        raise RuntimeError("the milter closed the connection or did not score the message")
    data = session.unread + data
    while len(data) > 4 and len(data) >= (end := 4 + int.from_bytes(data[:4])):
        command, data = data[4], data[end:]
        if command in _FAILURES:
            raise RuntimeError(f"the milter refused a message with {chr(command)!r}")
        if command in _VERDICTS:
            session.unread = data
            return True
    session.unread = data
    return False
