"""Where this host keeps its users' mail, by Dovecot's word or else by Postfix's."""

import glob
import re
from dataclasses import dataclass, field

from spamd.host.postfix import Postfix
from spamd.host.programs import output_of

_VARIABLE = re.compile(r"%(?:\{[^}]*\}|[-\d.A-Z]*[a-z])")
_HOME = re.compile(r"\bhome ?= ?(/(?>%\{[^}]*\}|\S)*)")
_JUNK = re.compile(r'mailbox "?([^"{\n]+?)"? \{[^{}]*special_use = [^\n]*\\Junk')
_INBOX_PREFIX = re.compile(r"\n  inbox = yes\n(?: .*\n)*?  prefix = (\S*)")
_SIEVE = re.compile(r"mail_plugins (?:= [^\n]*|\{[^}]*)\bsieve\b")
_USUAL_HOMES = (
    "/home/*",
    *(
        f"{top}/*{more}"
        for top in ("/var/vmail", "/srv/vmail", "/home/vmail", "/var/mail/vhosts")
        for more in ("/*", "")
    ),
)
"""For users in SQL or LDAP, whose homes the configuration does not show."""


@dataclass(frozen=True, slots=True)
class MailStore:
    location: str = ""
    """In the words of the program that has told us."""
    format: str = ""
    mailboxes: list[str] = field(default_factory=list)
    """Patterns. Empty if only Dovecot can read the format."""
    inboxes: list[str] = field(default_factory=list)
    """Those that lie outside the mailboxes."""
    junk_names: list[str] = field(default_factory=list)
    has_sieve: bool = False
    prefix: str = ""
    """Of the names of a user's folders, such as INBOX and a dot."""


def find_mail_store(postfix: Postfix | None) -> MailStore:
    if (dovecot := output_of("doveconf", "-n")) and (store := _by_dovecot(dovecot)):
        if not postfix or not store.mailboxes or any(map(glob.glob, store.mailboxes)):
            return store
        other = _by_postfix(postfix)  # Debian installs Dovecot with a location that few use
        return other if other.mailboxes else store
    return _by_postfix(postfix) if postfix else MailStore()


def _by_dovecot(configuration: str) -> MailStore | None:
    values = dict(re.findall(r"(?m)^(\w+) = (.*)$", configuration))
    location = values.get("mail_location")
    if "mail_driver" in values:  # since Dovecot 2.4
        inbox = f":INBOX={values['mail_inbox_path']}" if "mail_inbox_path" in values else ""
        location = f"{values['mail_driver']}:{values.get('mail_path', '~')}{inbox}"
    if not location:
        return None
    kind, path, *options = [*_as_pattern(location).split(":"), ""]
    if kind.startswith(("/", "~")):  # Dovecot tells the format by what it finds
        kind, path = (
            "maildir" if "maildir" in kind.lower() or glob.glob(f"{kind}/cur") else "mbox",
            kind,
        )
    homes = _HOME.findall(configuration.replace("mail_home", "home"))
    homes = [_as_pattern(home).rstrip("/") for home in homes]
    is_readable = kind in ("maildir", "mbox")
    inboxes = [each.removeprefix("INBOX=") for each in options if each.startswith("INBOX=/")]
    return MailStore(
        f"Dovecot's {location}",
        "maildir-fs" if "LAYOUT=fs" in options else kind,
        _below_homes(path.rstrip("/"), homes) if is_readable else [],
        inboxes if is_readable else [],
        _JUNK.findall(configuration),
        bool(_SIEVE.search(configuration)),
        "".join(_INBOX_PREFIX.findall(configuration)[:1]),
    )


def _by_postfix(postfix: Postfix) -> MailStore:
    patterns = []
    if (home_mailbox := postfix.settings.get("home_mailbox", "")).endswith("/"):
        patterns.append(f"/home/*/{home_mailbox.rstrip('/')}")
    if base := postfix.settings.get("virtual_mailbox_base", "").rstrip("/"):
        patterns += [f"{base}/{below}" for below in ("*/*/Maildir", "*/Maildir", "*/*", "*")]
    found = [pattern for pattern in patterns if glob.glob(f"{pattern}/new")]
    # Below one base, the deepest layout that fits is the right one.
    mailboxes = [each for each in found if each.startswith("/home/*/")]
    mailboxes += [each for each in found if each not in mailboxes][:1]
    return MailStore("Postfix's Maildirs", "maildir", mailboxes) if mailboxes else MailStore()


def _as_pattern(text: str) -> str:
    return _VARIABLE.sub("*", re.sub(r"%h|%\{home\}", "~", text))


def _below_homes(path: str, homes: list[str]) -> list[str]:
    if not path.startswith("~"):
        return [path]
    patterns = [home + path[1:] for home in homes or _USUAL_HOMES]
    return [pattern for pattern in patterns if glob.glob(pattern)] or patterns[:1]
