"""A load generator for the three protocols, with every write encoded beforehand."""

import re
import select
import socket
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from spamd.filtering.submission import Envelope
from spamd.protocols.milter import wire
from spamd.protocols.milter.client import OFFER, MilterClient, session_writes

_ENVELOPE = Envelope(
    queue_id="4F3A21C0DE",
    client_name="mx.example.net",
    client_address="192.0.2.1",
    sender="news@example.net",
    recipients=("inbox@example.org",),
)
_VERDICTS = (wire.NEGOTIATE, wire.CONTINUE, wire.ACCEPT)
_FAILURES = b"trdy"
_SMTP_REPLY = re.compile(rb"(?:\d{3}-.*\n)*(\d)\d\d .*\n")


@dataclass(frozen=True)
class Workload:
    scripts: list[list[bytes]]
    """The writes of each connection. Each waits for its answer."""
    messages: int
    is_answered: Callable[[bytes], bool]
    """Given all that has come since the last write. Raises RuntimeError for a failure."""
    goodbye: bytes | None = None
    """With None, the connection is half-closed after its only write."""


@dataclass(frozen=True)
class Load:
    per_second: float
    p99_seconds: float
    """Of a connection."""
    generator_busy: float
    """The share of the time that the generator itself was running."""


@dataclass
class _Session:
    socket: socket.socket
    writes: Iterator[bytes]
    start: float = field(default_factory=time.perf_counter)
    unread: bytes = b""


def by_milter(port: int, messages: Sequence[bytes]) -> Workload:
    with MilterClient(socket.create_connection(("127.0.0.1", port))) as client:
        scripts = [[OFFER, *session_writes(client.flags, raw, _ENVELOPE)] for raw in messages]
    goodbye = wire.packet(wire.ABORT) + wire.packet(wire.QUIT)
    return Workload(scripts, len(messages), _has_milter_verdict, goodbye)


def by_smtp(messages: Sequence[bytes], per_connection: int = 1) -> Workload:
    envelope = [
        b"MAIL FROM:<news@example.net>\r\n",
        b"RCPT TO:<inbox@example.org>\r\n",
        b"DATA\r\n",
    ]
    scripts = []
    for at in range(0, len(messages), per_connection):
        scripts.append([b"", b"EHLO mx.example.org\r\n"])
        for raw in messages[at : at + per_connection]:
            lines = b"\n" + raw.replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n"
            data = lines.replace(b"\n.", b"\n..")[1:].replace(b"\n", b"\r\n")
            scripts[-1] += [*envelope, data + b".\r\n"]
    return Workload(scripts, len(messages), _has_smtp_reply, b"QUIT\r\n")


def by_spamc(messages: Sequence[bytes], verb: bytes = b"CHECK") -> Workload:
    request = b"%s SPAMC/1.5\r\nUser: nobody\r\nContent-length: %d\r\n\r\n%s"
    scripts = [[request % (verb, len(raw), raw)] for raw in messages]
    return Workload(scripts, len(messages), _has_points)


def run_load(port: int, workload: Workload, concurrency: int) -> Load:
    scripts = workload.scripts[::-1]
    sessions: dict[int, _Session] = {}
    latencies = []
    start, processor_start = time.perf_counter(), time.process_time()
    with select.epoll() as poller:
        while scripts or sessions:
            while scripts and len(sessions) < concurrency:
                session = _Session(socket.socket(), iter(scripts.pop()))
                session.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                session.socket.connect(("127.0.0.1", port))
                session.socket.sendall(next(session.writes))
                if workload.goodbye is None:
                    session.socket.shutdown(socket.SHUT_WR)
                sessions[session.socket.fileno()] = session
                poller.register(session.socket, select.EPOLLIN)
            ready = poller.poll(60)
            if not ready:
                raise RuntimeError("the server has stopped answering")
            for descriptor, _ in ready:
                if _has_finished(sessions[descriptor], workload):
                    session = sessions.pop(descriptor)
                    latencies.append(time.perf_counter() - session.start)
                    session.socket.close()
    seconds = time.perf_counter() - start
    p99 = statistics.quantiles(latencies * 2, n=100, method="inclusive")[-1]  # it needs two
    return Load(workload.messages / seconds, p99, (time.process_time() - processor_start) / seconds)


def _has_finished(session: _Session, workload: Workload) -> bool:
    data = session.socket.recv(65536)
    if not data:
        raise RuntimeError("the server has closed the connection")
    session.unread += data
    if not workload.is_answered(session.unread):
        return False
    session.unread = b""
    write = next(session.writes, None)
    if following := write or workload.goodbye:
        session.socket.sendall(following)
    return write is None


def _has_milter_verdict(data: bytes) -> bool:
    if b"unscored" in data:
        raise RuntimeError("the milter did not score the message")
    while len(data) > 4 and len(data) >= (end := 4 + int.from_bytes(data[:4])):
        command, data = data[4], data[end:]
        if command in _FAILURES:
            raise RuntimeError(f"the milter refused a message with {chr(command)!r}")
        if command in _VERDICTS:
            return True
    return False


def _has_smtp_reply(data: bytes) -> bool:
    reply = _SMTP_REPLY.match(data)
    if reply and reply[1] not in b"23":
        raise RuntimeError(f"the proxy answered {data!r}")
    return bool(reply)


def _has_points(data: bytes) -> bool:
    if b"\n" in data and not data.startswith(b"SPAMD/1.1 0 "):
        raise RuntimeError(f"the daemon answered {data!r}")
    return b" / 5.0\r\n\r\n" in data
