"""What the spelling of a socket's address says, and which clients a list of networks lets in."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address, ip_network


def unix_path(address: str) -> str | None:
    return address.removeprefix("unix:") if address.startswith("unix:") else None


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def is_loopback(address: str) -> bool:
    """No name is looked up, so any but localhost counts as elsewhere."""
    host = host_and_port(address)[0]
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Networks:
    """A look-up takes one step for each length of prefix, however long the list."""

    def __init__(self, networks: Iterable[str]) -> None:
        self._starts: dict[tuple[int, int], set[int]] = {}  # by IP version and mask
        for network in map(ip_network, networks):
            starts = self._starts.setdefault((network.version, int(network.netmask)), set())
            starts.add(int(network.network_address))

    def __contains__(self, host: str) -> bool:
        if not self._starts:
            return False
        try:
            client = ip_address(host.lower().removeprefix("::ffff:") if "." in host else host)
        except ValueError:
            return False
        return any(
            version == client.version and int(client) & mask in starts
            for (version, mask), starts in self._starts.items()
        )


@lru_cache(maxsize=1024)
def is_allowed(host: str, clients: tuple[str, ...]) -> bool:
    return host in Networks(clients) if clients else ip_address(host).is_loopback
