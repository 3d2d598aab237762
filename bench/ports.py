"""Loopback ports for the servers that the benchmark and the tests start."""

import itertools
import random
import socket
from contextlib import suppress

# Below those that Linux gives to clients, which could take one before its server has started.
_PORTS = range(11_000, 32_000)
_next = itertools.count(random.SystemRandom().randrange(len(_PORTS)))


def free_port() -> int:
    while True:
        port = _PORTS[next(_next) % len(_PORTS)]
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
