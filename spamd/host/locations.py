"""Turn Dovecot's mail location, in the syntax of 2.3 or 2.4, into patterns for all users."""

import glob
import os
import re
from dataclasses import dataclass

from spamd.host.dovecot import Dovecot
from spamd.host.userdbs import Userdb, user_databases

_MODIFIERS = r"%[-\d.A-Z]*"
_HOME = re.compile(rf"^{_MODIFIERS}(?:h|\{{(?:userdb:)?home\b[^}}]*\}})")
_VARIABLES = re.compile(rf"(?:{_MODIFIERS}(?:[a-z]|\{{[^}}]*\}}))+")
_COLON = re.compile(r":(?![^{]*\})")  # outside a variable
_DETECTED_PATHS = {"mdbox": "~/mdbox", "sdbox": "~/sdbox", "maildir": "~/Maildir", "mbox": "~/mail"}
"""Where Dovecot looks if it is told no path."""


@dataclass(frozen=True, slots=True)
class Location:
    spelling: str
    driver: str
    is_fs: bool
    """Whether subfolders are subdirectories, in place of Maildir++."""
    mailboxes: list[str]
    inboxes: list[str]
    """Those that lie outside the mailboxes."""


@dataclass(frozen=True, slots=True)
class _Configured:
    driver: str
    path: str
    inbox: str
    layout: str


def mail_location(dovecot: Dovecot) -> Location | None:
    """That of the first user database which has mail on this host, or else of the first."""
    userdbs = user_databases(dovecot)
    read = _in_old_syntax if dovecot.has_old_syntax else _in_new_syntax
    homes: dict[_Configured, list[str]] = {}
    for userdb in userdbs:
        homes.setdefault(read(dovecot, userdb), []).extend(userdb.homes)
    found = [each for configured in homes if (each := _locate(configured, homes[configured]))]
    return max(found, key=lambda each: any(map(glob.glob, each.mailboxes)), default=None)


def _in_old_syntax(dovecot: Dovecot, userdb: Userdb) -> _Configured:
    location = (
        dovecot.namespace.settings.get("location")
        or userdb.fields.get("mail")
        or dovecot.configuration.settings.get("mail_location", "")
    )
    parts = _COLON.split(location)
    driver, path, *rest = [*parts, ""] if parts[0].isalpha() else ["", *parts]
    options = dict(each.split("=", 1) for each in rest if "=" in each)
    return _Configured(driver, path, options.get("INBOX", ""), options.get("LAYOUT", ""))


def _in_new_syntax(dovecot: Dovecot, userdb: Userdb) -> _Configured:
    top, namespace = dovecot.configuration, dovecot.namespace
    driver = (top.settings | namespace.settings | userdb.fields).get("mail_driver", "")
    settings = top.settings | top.settings_of(driver) | namespace.settings | userdb.fields
    return _Configured(
        driver=driver,
        path=settings.get("mail_path", ""),
        inbox=settings.get("mail_inbox_path", ""),
        layout=settings.get("mailbox_list_layout", ""),
    )


def _locate(configured: _Configured, homes: list[str]) -> Location | None:
    driver = configured.driver.removeprefix("auto")
    if not (path := configured.path or _detected_path(driver, homes)):
        return None
    mailboxes = _existing(candidates := _patterns(path, homes)) or candidates[:1]
    driver = driver or _detected_driver(mailboxes[0])
    inboxes = []
    if configured.inbox:
        candidates = _patterns(configured.inbox, homes, relative_to=path)
        inboxes = _existing(candidates) or candidates[:1]
    return Location(
        spelling=f"{driver}:{path}{configured.inbox and ':INBOX='}{configured.inbox}",
        driver=driver,
        is_fs=configured.layout.lower() == "fs",
        mailboxes=mailboxes,
        inboxes=[
            inbox
            for inbox in inboxes
            if not any(f"{inbox}/".startswith(f"{each}/") for each in mailboxes)
        ],
    )


def _detected_path(driver: str, homes: list[str]) -> str | None:
    if driver:
        return _DETECTED_PATHS.get(driver, "~")
    return next((p for p in _DETECTED_PATHS.values() if _existing(_patterns(p, homes))), None)


def _detected_driver(pattern: str) -> str:
    signs = {"cur": "maildir", "storage": "mdbox", "mailboxes": "sdbox"}
    by_name = "maildir" if "maildir" in pattern.lower() else "mbox"
    return next((signs[name] for name in signs if glob.glob(f"{pattern}/{name}/")), by_name)


def _patterns(path: str, homes: list[str], relative_to: str = "~") -> list[str]:
    path = _HOME.sub("~", path)
    if not path.startswith(("/", "~")):
        return _patterns(f"{relative_to}/{path}", homes)
    paths = [home + path[1:] for home in homes] if path.startswith("~") else [path]
    return list(dict.fromkeys(os.path.normpath(_VARIABLES.sub("*", each)) for each in paths))


def _existing(patterns: list[str]) -> list[str]:
    return [pattern for pattern in patterns if glob.glob(pattern)]
