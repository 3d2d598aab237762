"""Bind the sockets that the workers share."""

import grp
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

BACKLOG = 1024


class ListenError(Exception):
    """An address cannot be bound; the message says why."""


@contextmanager
def listening(address: str, group: str | None) -> Iterator[socket.socket]:
    """On leaving, the socket is closed and its file is removed."""
    path = address.removeprefix("unix:") if address.startswith("unix:") else None
    try:
        listener = _bind_unix(path, group) if path else _bind_tcp(address)
    except OSError as error:
        raise ListenError(f"cannot listen on {address}: {error.strerror or error}") from None
    with listener:
        try:
            yield listener
        finally:
            if path:
                with suppress(OSError):
                    os.unlink(path)


def _bind_tcp(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    # For a name with both kinds of address, IPv4: it is the one that Postfix always tries.
    family, *_, place = min(found, key=lambda info: info[0] != socket.AF_INET)
    listener = socket.create_server(place, family=family, backlog=BACKLOG)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _bind_unix(path: str, group: str | None) -> socket.socket:
    group_id = -1 if group is None else _group_id(group)
    if not os.path.isdir(os.path.dirname(path)):
        raise OSError(f"there is no folder {os.path.dirname(path)} that this user can enter")
    _remove_stale_socket(path)
    listener = socket.socket(socket.AF_UNIX)
    umask = os.umask(0o117)
    try:
        listener.bind(path)
        try:
            os.chown(path, -1, group_id, follow_symlinks=False)
        except PermissionError:
            os.unlink(path)
            raise OSError(f'this user is not in milter.socket_group, "{group}"') from None
        listener.listen(BACKLOG)
    except OSError:
        listener.close()
        raise
    finally:
        os.umask(umask)
    return listener


def _group_id(group: str) -> int:
    try:
        return int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
    except KeyError:
        raise OSError(f'milter.socket_group names "{group}", which is no group') from None


def _remove_stale_socket(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise OSError("a file that is no socket is in the way")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
            return
    raise OSError("another program is listening there")
