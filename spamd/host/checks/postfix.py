"""Does Postfix hand its mail to us, and can it?"""

import os
import pwd
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from spamd.config.addresses import unix_path
from spamd.config.settings import Settings
from spamd.daemon.proxy.loops import reaches
from spamd.host.checks.binding import check_binding
from spamd.host.checks.exemptions import check_vouching, check_without_clients
from spamd.host.checks.finding import Finding, Installation
from spamd.host.checks.listeners import connect
from spamd.host.checks.users import User
from spamd.host.postfix import Postfix, Service, find_postfix

_FILTERS = {"before-queue": "smtpd_proxy_filter", "after-queue": "content_filter"}


def check_postfix(installation: Installation) -> Iterator[Finding]:
    settings = installation.settings
    if not (settings.listen.milter or settings.listen.proxy):
        return
    if not (postfix := find_postfix()):
        remedy = "if it runs on another host, look for our headers in a message that it has taken"
        yield Finding("note", "it is not configured on this host", remedy)
        return
    uses = {each.name: list(_use_by(each, postfix, settings)) for each in postfix.receivers()}
    if not any(uses.values()):
        behind = {
            each.name: list(_use_by(each, postfix, settings)) for each in _behind_a_filter(postfix)
        }
        uses = {name: findings for name, findings in behind.items() if findings} or uses
    for findings in uses.values():
        yield from findings
    for service in postfix.receivers():
        yield from _resubmission(settings, postfix, service)
    unfiltered = [name for name, findings in uses.items() if not findings]
    if unfiltered or not uses:
        text = f"{', '.join(unfiltered) or 'it'} does not point at us, so its mail is not filtered"
        yield Finding(
            "note" if any(uses.values()) else "failed", text, _how_to_add(postfix, settings)
        )


def position_of(
    address: str, postfix: Postfix, service: Service, setting: str = "smtpd_milters"
) -> int | None:
    """Of our milter among those of this service."""
    for position, endpoint in enumerate(postfix.milters(service, setting)):
        if _is_ours(postfix.address_in_our_terms(endpoint, service), address):
            return position
    return None


def lacking_us(address: str, postfix: Postfix) -> list[Service]:
    return [each for each in postfix.receivers() if position_of(address, postfix, each) is None]


def _behind_a_filter(postfix: Postfix) -> list[Service]:
    """The other servers, if those on port 25 pass their mail to another program first."""
    receivers = postfix.receivers()
    if not all(any(postfix.value(name, each) for name in _FILTERS.values()) for each in receivers):
        return []
    return [each for each in postfix.services if each.command == "smtpd" and each not in receivers]


def _how_to_add(postfix: Postfix, settings: Settings) -> str:
    if not (milter := settings.listen.milter):
        return f"add config/postfix-{settings.proxy.position}.cf to master.cf, as proxy.md shows"
    path = unix_path(milter)
    if (
        path
        and not path.startswith(f"{postfix.queue}/")
        and any(each.is_chrooted for each in postfix.receivers())
    ):
        return f"move listen.milter below {postfix.queue}, since Postfix is chrooted there"
    lacking = lacking_us(milter, postfix)
    if any(postfix.has_no_milters(each) for each in lacking):
        return "take no_milters out of its receive_override_options"
    return f"run: {' && '.join(postfix.commands_to_add(milter, lacking))}"


def _use_by(service: Service, postfix: Postfix, settings: Settings) -> Iterator[Finding]:
    milter, proxy = settings.listen.milter, settings.listen.proxy
    if milter and (position := position_of(milter, postfix, service)) is not None:
        if postfix.value("smtpd_proxy_filter", service):
            text = f"{service.name} has an smtpd_proxy_filter, so it shows milters no content"
            yield Finding("failed", text, "name our milter on the smtpd behind that filter")
        else:
            yield _reach(milter, postfix, service)
        yield from check_vouching(settings, postfix, service, earlier_milters=position)
    for place, name in _FILTERS.items() if proxy else ():
        transport, target = _target(name, postfix, service)
        if not (proxy and _is_ours(target, proxy)):
            continue
        if milter and position_of(milter, postfix, service) is not None:
            yield Finding("note", f"{service.name} has mail scored twice", "take our milter out")
        if place != settings.proxy.position:
            text = f"{service.name} has us as its {name}, which proxy.position does not say"
            yield Finding("failed", text, f"set proxy.position: {place}")
        yield _reach(proxy, postfix, transport)
        yield from check_binding(settings.proxy, postfix, transport, target)
        if (
            transport is not service
            and postfix.value("smtp_send_xforward_command", transport) != "yes"
        ):
            yield from check_without_clients(settings, transport)
        earlier = len(postfix.milters(service)) if place == "after-queue" else 0
        yield from check_vouching(settings, postfix, service, earlier_milters=earlier)


def _target(name: str, postfix: Postfix, service: Service) -> tuple[Service, str]:
    """The service that connects to this kind of filter, and where."""
    endpoint = postfix.value(name, service)
    if name == "content_filter":
        transport, _, endpoint = endpoint.partition(":")
        service = next(
            (each for each in postfix.services if each.name == f"{transport}/unix"), service
        )
    return service, postfix.address_in_our_terms(endpoint, service)


def _is_ours(target: str, address: str) -> bool:
    with suppress(OSError, ValueError):
        return reaches(target, address)
    return False


def _reach(address: str, postfix: Postfix, service: Service) -> Finding:
    path, owner = unix_path(address), postfix.settings["mail_owner"]
    if path and os.geteuid():
        return Finding(
            "note",
            f"{service.name} points at us; whether it can reach {path} was not tried",
            "run this as root",
        )
    try:
        if path:
            entry, root = pwd.getpwnam(owner), postfix.queue if service.is_chrooted else None
            user = User(entry.pw_uid, entry.pw_gid, chroot=root)
            inside = os.path.realpath(path).removeprefix(os.path.realpath(root) if root else "")
            user.attempt(partial(_knock, f"unix:{inside}"))
        else:
            _knock(address)
    except OSError as error:
        cause, remedy = (
            error.strerror or error,
            "start the daemon; `spamd check listeners` says how",
        )
        if path and isinstance(error, PermissionError):
            folder, file = shlex.quote(os.path.dirname(path)), shlex.quote(path)
            modes = f"chmod g+x {folder} && chmod g+rw {file}"
            remedy = f"run: chgrp {user.group} {folder} {file} && {modes}"
        return Finding(
            "failed",
            f"{service.name} points at us, but user {owner} cannot reach {address}: {cause}",
            remedy,
        )
    return Finding("ok", f"{service.name} points at us, and can reach {address}")


def _knock(address: str) -> None:
    connect(address).close()


def _resubmission(settings: Settings, postfix: Postfix, service: Service) -> Iterator[Finding]:
    """A pipe filter hands its mail back with sendmail(1), and we would take it for local."""
    milter, transport = settings.listen.milter, _target("content_filter", postfix, service)[0]
    again = milter and position_of(milter, postfix, service, "non_smtpd_milters") is not None
    if again and settings.exempt.local and transport.command == "pipe":
        text = f"mail from {transport.name} returns by non_smtpd_milters, and loses its verdict"
        yield Finding("failed", text, "set exempt.local: false, or take us out of that list")
