"""Does Postfix's transport connect to the proxy from an address that the proxy lets in?"""

import socket
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

from spamd.config.addresses import host_and_port, is_allowed, unix_path
from spamd.config.settings import Proxy
from spamd.host.checks.finding import Finding
from spamd.host.postfix import Postfix, Service


def check_binding(
    proxy: Proxy, postfix: Postfix, transport: Service, target: str
) -> Iterator[Finding]:
    if transport.command != "smtp" or unix_path(target):
        return
    for own in _addresses_of(host_and_port(target)[0])[:1]:
        setting = "smtp_bind_address6" if own.version == 6 else "smtp_bind_address"
        cause = setting if postfix.value(setting, transport) else "inet_interfaces"
        names = postfix.value(cause, transport).replace(",", " ").split()
        bound = {
            each for name in names for each in _addresses_of(name) if each.version == own.version
        }
        if len(bound) != 1:
            continue
        (source,) = bound
        is_ignored = source.is_unspecified or (cause == "inet_interfaces" and source.is_loopback)
        if is_ignored or is_allowed(str(source), proxy.clients):
            continue
        text = (
            f"{transport.name} connects from {source}, because of {cause}; "
            "the proxy refuses that, so all mail is deferred"
        )
        remedy = f"add {source} to proxy.clients"
        if is_allowed(str(own), proxy.clients):
            remedy = f"run: postconf -P {transport.name}/{setting}={own} && postfix reload"
        yield Finding("failed", text, remedy)


def _addresses_of(name: str) -> list[IPv4Address | IPv6Address]:
    if name not in ("all", "loopback-only"):
        with suppress(OSError, UnicodeError):
            return [ip_address(each[4][0]) for each in socket.getaddrinfo(name.strip("[]"), None)]
    return []
