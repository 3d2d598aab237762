"""Where this host keeps its users' mail, by Dovecot's word or else by Postfix's."""

import glob
from dataclasses import dataclass, field, replace

from spamd.host.dovecot import Dovecot
from spamd.host.locations import mail_location
from spamd.host.postfix import Postfix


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
    ignored_names: list[str] = field(default_factory=list)
    """Of Trash, Sent and Drafts."""


def find_mail_store(postfix: Postfix | None, dovecot: Dovecot | None) -> MailStore:
    if dovecot and (store := _by_dovecot(dovecot)):
        if not postfix or not store.mailboxes or any(map(glob.glob, store.mailboxes)):
            return store
        other = _by_postfix(postfix)  # Debian installs Dovecot with a location that few use
        other = replace(other, junk_names=store.junk_names, ignored_names=store.ignored_names)
        return other if other.mailboxes else store
    return _by_postfix(postfix) if postfix else MailStore()


def _by_dovecot(dovecot: Dovecot) -> MailStore | None:
    if not (location := mail_location(dovecot)):
        return None
    is_readable = location.driver in ("maildir", "mbox")
    return MailStore(
        location=f"Dovecot's {location.spelling}",
        format="maildir-fs" if location.driver == "maildir" and location.is_fs else location.driver,
        mailboxes=location.mailboxes if is_readable else [],
        inboxes=location.inboxes if is_readable else [],
        junk_names=list(dovecot.junk_folders()),
        ignored_names=dovecot.other_special_folders(),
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
