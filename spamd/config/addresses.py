"""What the spelling of a socket's address says, and which clients a list of networks lets in."""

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


@lru_cache(maxsize=1024)
def is_allowed(host: str, clients: tuple[str, ...]) -> bool:
    client = ip_address(host)
    return any(client in ip_network(each) for each in clients) if clients else client.is_loopback
