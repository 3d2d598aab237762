"""What systemd passes to a service, and expects of it. Elsewhere, none of this does anything."""

import os
import socket
import time
from contextlib import suppress

_FIRST_DESCRIPTOR = 3


def notify(*lines: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.settimeout(1)
            manager.sendto(
                "\n".join(lines).encode(errors="replace"),
                address.replace("@", "\0", address[0] == "@"),
            )


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


def watchdog_seconds() -> float | None:
    """How often it must be told that we are alive, which is half its patience."""
    is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) / 2e6 if is_ours and microseconds.isdecimal() else None


def passed_sockets() -> list[tuple[str, socket.socket]]:
    """Each with its unit's FileDescriptorName."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return []
    names = dict(enumerate(os.environ.get("LISTEN_FDNAMES", "").split(":")))
    return [
        (names.get(number, ""), socket.socket(fileno=os.dup(_FIRST_DESCRIPTOR + number)))
        for number in range(int(os.environ.get("LISTEN_FDS", "0")))
    ]


def turn_away_waiting() -> None:
    """For a daemon that cannot start. Its clients would wait until their own patience ends."""
    for _, listener in passed_sockets():
        with listener, suppress(OSError):
            listener.setblocking(False)
            while True:
                listener.accept()[0].close()
