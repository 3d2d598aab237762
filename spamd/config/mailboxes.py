"""What the spelling of a configured source says: an IMAP account, and whose mailbox it is."""

import re
from functools import lru_cache
from pathlib import PurePath
from urllib.parse import unquote

from msgspec import Struct

from spamd.config.kinds import IMAP_URL
from spamd.config.training import Training

MAIL_DIRECTORIES = frozenset(("maildir", ".maildir", "mail", ".mail", "mailboxes"))
"""These stand between a user's own directory and the folders."""
_DOMAIN = re.compile(r"(?:[\w-]+\.)+[a-z]{2,}")


class Account(Struct, frozen=True):
    url: str
    """Without the folder."""
    starttls: bool
    login: str
    host: str
    port: int

    @property
    def owner(self) -> str:
        return self.login.partition("*")[0].lower()  # Dovecot's master users log in as user*master


def imap_source(source: str) -> tuple[Account, str] | None:
    """The account and the folder, which may be empty. None for a path."""
    match = re.match(IMAP_URL, source)
    if not match:
        return None
    scheme, login, host, port, folder = match.groups("")
    starttls = scheme.lower() == "imap"
    url = f"{scheme.lower()}://{login}@{host.lower()}{port and ':'}{port}"
    number = int(port or (143 if starttls else 993))
    account = Account(url, starttls, unquote(login), host.strip("[]").lower(), number)
    return account, unquote(folder).strip("/")


def owner_of(root: str) -> str:
    """alice@example.org for /var/vmail/example.org/alice/Maildir, alice for /var/mail/alice."""
    parts = ["", *PurePath(root.lower()).parts]
    for passed_over in (("cur", "new"), MAIL_DIRECTORIES):
        if parts[-1] in passed_over:
            parts.pop()
    domain, name = parts[-2:]
    return f"{name}@{domain}" if "@" not in name and is_domain(domain) else name


def is_domain(name: str) -> bool:
    return _DOMAIN.fullmatch(name.lower()) is not None


@lru_cache(maxsize=2)
def report_addresses(training: Training) -> frozenset[str]:
    """Those that are listed, and the owner of each whole mailbox in `training.reports`."""
    found = {address.lower() for address in training.report_addresses}
    for source in training.reports:
        if imap := imap_source(source):
            if imap[1].upper() in ("", "INBOX"):
                found.add(imap[0].owner)
        else:
            found.add(owner_of(source))  # for a folder such as .Spam, this is nobody's address
    return frozenset(found)
