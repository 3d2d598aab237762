"""A configuration that fits the host."""

import json
import os
import textwrap
from collections import Counter
from dataclasses import dataclass

from spamd.config.addresses import unix_path
from spamd.config.settings import DEFAULT_MILTER
from spamd.config.training import Training
from spamd.host.holdings import Holding, survey
from spamd.host.mail_store import MailStore
from spamd.host.postfix import Postfix
from spamd.host.programs import find_program
from spamd.host.units import SOCKET_UNITS
from spamd.mailboxes.names import FolderNames, levels_on_disk

_UNIX_MILTER, _, _SPAMC = SOCKET_UNITS


@dataclass(frozen=True, slots=True)
class Proposal:
    listener: str
    address: str
    state_dir: str | None
    """None for the default."""
    training: Training
    holdings: list[Holding]
    needs_imap: bool

    def messages(self, role: str) -> int:
        return sum(each.messages for each in self.holdings if each.role == role)

    @property
    def has_junk(self) -> bool:
        return any(each.folders for each in self.holdings if each.role == "spam")

    def junk_folders(self) -> Counter[str]:
        """How many users have a Junk folder of each name."""
        names = FolderNames(self.training)
        found = (each for held in self.holdings if held.role == "spam" for each in held.folders)
        levels = (levels_on_disk(os.path.basename(folder)) for folder in found)
        return Counter(each[0] for each in levels if len(each) == 1 and names.kind(each) == "junk")

    @property
    def lacks_ham(self) -> bool:
        return self.messages("ham") < self.training.min_samples and not self.needs_imap


def propose(
    postfix: Postfix | None, store: MailStore, *, is_service: bool, state_dir: str | None
) -> Proposal:
    listener, address = "milter", DEFAULT_MILTER
    if postfix and is_service and (unix_path(_UNIX_MILTER) or "").startswith(f"{postfix.queue}/"):
        address = _UNIX_MILTER
    elif not postfix and (find_program("exim4") or find_program("exim")):
        listener, address = "spamc", _SPAMC
    known = FolderNames(Training())
    names = tuple(name for name in store.junk_names if known.kind([name]) != "junk")
    ignored = tuple(name for name in store.ignored_names if known.kind([name]) != "ignored")
    ham = (*store.mailboxes, *store.inboxes)
    spam = tuple(f"{each}/{name}" for name in _junk_names(store, names) for each in store.mailboxes)
    training = Training(spam=spam, ham=ham, junk_names=names, ignore_folders=ignored)
    needs_imap = bool(store.format and not store.mailboxes)
    return Proposal(listener, address, state_dir, training, survey(training), needs_imap)


def _junk_names(store: MailStore, more: tuple[str, ...]) -> list[str]:
    """In a Maildir, one name stands for all. Each mbox has to be named."""
    if store.format != "mbox":
        return [".Junk" if store.format == "maildir" else "Junk"]
    mailboxes = tuple(store.mailboxes)
    holdings = survey(Training(spam=mailboxes, ham=mailboxes, junk_names=more))
    found = [folder for each in holdings if each.role == "spam" for folder in each.folders]
    return sorted({"Junk", *map(os.path.basename, found)})


def as_yaml(proposal: Proposal) -> str:
    training = proposal.training
    lines = [
        "# The manual's settings.md has every setting. After a change, run `spamd-filter check`.",
        *([f"state_dir: {json.dumps(proposal.state_dir)}"] if proposal.state_dir else []),
        "listen:",
        f"  {proposal.listener}: {proposal.address}",
        "  metrics: 127.0.0.1:7831",
        "thresholds:",
        "  tag: 0.95",
        "  reject: null  # `spamd-filter evaluate` advises a value",
        "training:",
    ]
    for name in ("spam", "ham", "junk_names", "ignore_folders"):
        if values := getattr(training, name):
            lines.append(f"  {name}: {json.dumps(values, ensure_ascii=False)}")
    if proposal.needs_imap:
        lines += _suggestion(
            "Only Dovecot can read this store, so name each account, by a master user's login.",
            'spam: ["imaps://USER*MASTER@HOST"]',
            'ham: ["imaps://USER*MASTER@HOST"]',
            "imap: {password_file: /etc/spamd-filter/imap-password}",
        )
    elif not training.spam:
        lines += _suggestion(
            "Name a mailbox to which your users forward spam as an attachment.",
            "reports: [/var/vmail/example.org/spam/Maildir]",
        )
    if proposal.lacks_ham:
        lines += _suggestion(
            "This server keeps too little ham. With collect, a sample of the mail that passes is "
            "stored, and learnt as ham unless somebody reports it.",
            "collect: true",
        )
    return "\n".join(lines) + "\n"


def _suggestion(reason: str, *settings: str) -> list[str]:
    return [f"  # {line}" for line in (*textwrap.wrap(reason, 92), *settings)]
