"""Bind the sockets that the workers share."""

import grp
import logging
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from spamd.config.addresses import host_and_port, unix_path
from spamd.config.settings import LISTENERS, Listener, Settings
from spamd.daemon.systemd import passed_sockets

log = logging.getLogger(__name__)

BACKLOG = 1024
Listeners = list[tuple[Listener, socket.socket]]


class ListenError(Exception):
    """An address cannot be bound; the message says why."""


@contextmanager
def listening(settings: Settings) -> Iterator[Listeners]:
    """Those that systemd has passed, and the configured ones that are not among them.

    On leaving, the sockets are closed, and the files of those that we made are removed.
    """
    unbound = settings.listen.addresses()
    listeners: Listeners = []
    with ExitStack() as stack:
        for given, passed in passed_sockets():
            name = _name_of(stack.enter_context(passed), given, settings)
            if name in unbound and _is_bound_to(passed, unbound[name]):
                del unbound[name]
            listeners.append((name, passed))
        for name, address in unbound.items():
            group = settings.of(name).socket_group
            listeners.append((name, stack.enter_context(_listening(name, address, group))))
        for _, listener in listeners:
            if listener.family != socket.AF_UNIX:  # connections inherit it
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listeners


def address_of(listener: socket.socket) -> str:
    place = listener.getsockname()
    if listener.family == socket.AF_UNIX:
        return f"unix:{os.fsdecode(place)}"
    return f"[{place[0]}]:{place[1]}" if ":" in place[0] else f"{place[0]}:{place[1]}"


def _name_of(passed: socket.socket, given: str, settings: Settings) -> Listener:
    """The configuration has the say. A socket that it does not name goes by its unit's word."""
    for name, address in settings.listen.addresses().items():
        if _is_bound_to(passed, address):
            return name
    for name in LISTENERS:
        if name == given:
            log.warning(
                "also serving %s from its socket unit, though listen.%s is not that",
                address_of(passed),
                name,
            )
            return name
    raise ListenError(
        f"systemd has passed {address_of(passed)}, which `listen` does not name; name it there, "
        f"or give its unit one of these as FileDescriptorName: {', '.join(LISTENERS)}"
    )


def _is_bound_to(listener: socket.socket, address: str) -> bool:
    place = listener.getsockname()
    if listener.family == socket.AF_UNIX:
        path = unix_path(address)
        return bool(path) and os.path.realpath(path or "") == os.path.realpath(place)
    with suppress(OSError):
        return not unix_path(address) and any(place[:2] == each[:2] for _, each in resolve(address))
    return False


def resolve(address: str) -> list[tuple[socket.AddressFamily, tuple[Any, ...]]]:
    """IPv4 first: it is what Postfix always tries, and so what a listener takes."""
    found = socket.getaddrinfo(*host_and_port(address), type=socket.SOCK_STREAM)
    places = [(family, place) for family, *_, place in found]
    return sorted(places, key=lambda each: each[0] != socket.AF_INET)


@contextmanager
def _listening(name: Listener, address: str, group: str | None) -> Iterator[socket.socket]:
    path = unix_path(address)
    try:
        listener = _bind_unix(name, path, group) if path else _bind_tcp(address)
    except OSError as error:
        is_privileged = isinstance(error, PermissionError) and not path
        remedy = (
            "; a port below 1024 needs a socket unit, or CAP_NET_BIND_SERVICE"
            if is_privileged
            else ""
        )
        raise ListenError(
            f"cannot listen on {address}: {error.strerror or error}{remedy}"
        ) from None
    with listener:
        try:
            yield listener
        finally:
            if path:
                with suppress(OSError):
                    os.unlink(path)


def _bind_tcp(address: str) -> socket.socket:
    family, place = resolve(address)[0]
    return socket.create_server(place, family=family, backlog=BACKLOG)


def _bind_unix(name: Listener, path: str, group: str | None) -> socket.socket:
    group_id = -1 if group is None else _group_id(name, group)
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
            raise OSError(f'this user is not in {name}.socket_group, "{group}"') from None
        listener.listen(BACKLOG)
    except OSError:
        listener.close()
        raise
    finally:
        os.umask(umask)
    return listener


def _group_id(name: Listener, group: str) -> int:
    try:
        return int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
    except KeyError:
        raise OSError(f'{name}.socket_group names "{group}", which is no group') from None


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
