"""This host's Postfix, as postconf shows it. $MAIL_CONFIG picks another instance."""

import os
import re
import shlex
from dataclasses import dataclass

from spamd.config.addresses import host_and_port, unix_path
from spamd.host.programs import output_of

_LIST_ITEM = re.compile(r"\{[^}]*\}|[^\s,{}]+")
_SMTP_PORT = re.compile(r"(?:.*:)?(?:smtp|25)/inet|.*/pass")  # postscreen passes its clients on


@dataclass(frozen=True, slots=True)
class Service:
    """A line of master.cf."""

    name: str
    """As in smtp/inet."""
    command: str
    is_chrooted: bool
    overrides: dict[str, str]


@dataclass(frozen=True, slots=True)
class Postfix:
    settings: dict[str, str]
    """With every $name expanded."""
    services: list[Service]

    @property
    def queue(self) -> str:
        return self.settings["queue_directory"]

    def value(self, name: str, service: Service) -> str:
        return service.overrides.get(name, self.settings.get(name, ""))

    def receivers(self) -> list[Service]:
        """The servers on port 25 or, with none there, all."""
        servers = [service for service in self.services if service.command == "smtpd"]
        return [each for each in servers if _SMTP_PORT.fullmatch(each.name)] or servers

    def has_no_milters(self, service: Service) -> bool:
        return "no_milters" in self.value("receive_override_options", service)

    def milters(self, service: Service, setting: str = "smtpd_milters") -> list[str]:
        """Their addresses, in order."""
        return [words[0] for words in self._entries(service, setting)]

    def default_actions(self, service: Service) -> list[str]:
        """What happens to mail while each milter is down."""
        usual = f"default_action={self.value('milter_default_action', service)}"
        entries = (" ".join((*words, usual)) for words in self._entries(service, "smtpd_milters"))
        return [re.findall(r"default_action ?= ?(\w*)", entry)[0].lower() for entry in entries]

    def _entries(self, service: Service, setting: str) -> list[list[str]]:
        if setting == "smtpd_milters" and self.has_no_milters(service):
            return []
        items = _LIST_ITEM.findall(self.value(setting, service))
        return [words for item in items if (words := _LIST_ITEM.findall(item.strip("{}")))]

    def address_in_our_terms(self, endpoint: str, service: Service) -> str:
        """Where this service would really connect, spelt as in `listen`."""
        kind, _, place = endpoint.partition(":")
        if kind in ("unix", "local"):
            root = self.queue if service.is_chrooted or not place.startswith("/") else ""
            return f"unix:{os.path.normpath(f'{root}/{place}').replace('//', '/')}"
        return place if kind == "inet" else endpoint

    def endpoint_for(self, address: str) -> str:
        """How to name one of our listeners. A relative path works in a chroot and outside."""
        if path := unix_path(address):
            return f"unix:{path.removeprefix(self.queue + '/')}"
        host, port = host_and_port(address)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"inet:[{host}]:{port}" if ":" in host else f"inet:{host}:{port}"

    def commands_to_add(self, address: str, receivers: list[Service]) -> list[str]:
        """Puts our milter after the others, whose default action stays as it is."""
        ours = f"{{ {self.endpoint_for(address)}, default_action=accept }}"
        own_lists = [each.name for each in receivers if "smtpd_milters" in each.overrides]
        commands = []
        if len(own_lists) < len(receivers) or not receivers:
            others = (output_of("postconf", "-h", "smtpd_milters") or "").strip(", ")
            commands.append(["-e", f"smtpd_milters = {', '.join(filter(None, (others, ours)))}"])
        if own_lists:  # `postconf -P` takes no blanks, so the list goes into main.cf
            commands += _by_name(own_lists, ours)
        return [*(shlex.join(["postconf", *each]) for each in commands), "postfix reload"]


def _by_name(services: list[str], ours: str) -> list[list[str]]:
    commands = []
    for service in services:
        others = output_of("postconf", "-Ph", f"{service}/smtpd_milters") or ""
        name = re.sub(r"\W+", "_", f"{service}_milters")
        others = (output_of("postconf", "-h", name) or "") if others == f"${name}" else others
        commands.append(["-e", f"{name} = {', '.join(filter(None, (others, ours)))}"])
        commands.append(["-P", f"{service}/smtpd_milters=${name}"])
    return commands


def find_postfix() -> Postfix | None:
    """None if it is not installed, or has no configuration."""
    main, master = output_of("postconf", "-x"), output_of("postconf", "-M")
    if not main or master is None:
        return None
    settings, overrides = _assignments(main), _assignments(output_of("postconf", "-Px") or "")
    is_chrooted_by_default = settings.get("compatibility_level") == "0"
    services = []
    for name, kind, _, _, chroot, _, _, command, *_ in map(str.split, master.splitlines()):
        prefix = f"{name}/{kind}/"
        own = {
            key.removeprefix(prefix): value
            for key, value in overrides.items()
            if key.startswith(prefix)
        }
        is_chrooted = is_chrooted_by_default if chroot == "-" else chroot == "y"
        services.append(Service(prefix[:-1], command, is_chrooted, own))
    return Postfix(settings, services)


def _assignments(text: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in text.splitlines())
    return {name.strip(): value.strip() for name, _, value in pairs}
