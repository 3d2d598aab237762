"""Loopback ports for the servers that the benchmark and the tests start."""

import socket
from collections import deque

_given: deque[int] = deque(maxlen=100)


def free_port() -> int:
    """Never one of the latest again: their servers may not have started yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            if (port := probe.getsockname()[1]) not in _given:
                _given.append(port)
                return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
