"""Refuse a next hop that is one of our own listeners."""

import os
import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from spamd.config.addresses import unix_path
from spamd.config.load import ConfigError
from spamd.config.settings import Listen, Proxy
from spamd.daemon.listeners import resolve


def check_next_hop(proxy: Proxy, listen: Listen, config_file: Path | None) -> None:
    """Raises ConfigError. Names are looked up, so the commands that only read settings do not."""
    for name, address in listen.addresses().items() if listen.proxy else ():
        with suppress(OSError, UnicodeError):  # a name that does not resolve now may do so later
            if reaches(proxy.next_hop, address):
                raise ConfigError(
                    f"{config_file}: proxy.next_hop ({proxy.next_hop}) is our own listen.{name} "
                    f"({address}); name the port on which the mail server takes filtered mail back"
                )


def reaches(target: str, listener: str) -> bool:
    """Whether a connection to the one address arrives at a listener on the other."""
    paths = [os.path.realpath(path) for each in (target, listener) if (path := unix_path(each))]
    if paths:
        return len(paths) == 2 and paths[0] == paths[1]
    family, (host, port, *_) = resolve(listener)[0]
    own = ip_address(host)
    for other_family, (other_host, other_port, *_) in resolve(target):
        other = ip_address(other_host)
        if (other_family, other_port) == (family, port) and (
            other == own
            or (other.is_unspecified and own.is_loopback)
            or (own.is_unspecified and _is_local(family, other_host))
        ):
            return True
    return False


def _is_local(family: socket.AddressFamily, host: str) -> bool:
    with socket.socket(family) as probe, suppress(OSError):
        probe.bind((host, 0))
        return True
    return False
