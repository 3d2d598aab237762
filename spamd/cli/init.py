"""`spamd init`."""

import argparse
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from spamd.cli.terminal import PROGRAM, CommandError, add_config_option
from spamd.config.load import SYSTEM_FILE, find_config, load_settings
from spamd.config.settings import Settings
from spamd.host.checks.postfix import lacking_us
from spamd.host.dovecot import Dovecot, find_dovecot
from spamd.host.filing import SCRIPT, SETTINGS_FILE, dovecot_settings, junk_name, sieve_rule
from spamd.host.mail_store import MailStore, find_mail_store
from spamd.host.postfix import Postfix, find_postfix
from spamd.host.proposal import Proposal, as_yaml, propose
from spamd.host.units import DAEMON_UNIT, SOCKET_UNITS, WATCHER_UNIT, is_service
from spamd.mail.printable import printable

Step = tuple[str, list[str]]
"""What it is for, and its commands."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.epilog = "It writes that file, if there is none, and changes nothing else."


def run(arguments: argparse.Namespace) -> int:
    path = (find_config(arguments.config) or SYSTEM_FILE).absolute()
    postfix, dovecot = find_postfix(), find_dovecot()
    store = find_mail_store(postfix, dovecot)
    # Anybody but root gets a folder that they can write.
    state_dir = load_settings(None).state_dir if os.geteuid() else None
    proposal = propose(postfix, store, is_service=is_service(path), state_dir=state_dir)
    for line in _findings(postfix, store, proposal):
        print(printable(line))
    if _write(path, as_yaml(proposal)):
        print(f"\nWrote {path}.")
    else:
        print(f"\n{path} is there already, and stays as it is. A new one would have:\n")
        print(*(f"  | {printable(line)}" for line in as_yaml(proposal).splitlines()), sep="\n")
    settings = load_settings(path)
    print("\nThe remaining steps:")
    for number, (purpose, commands) in enumerate(_steps(path, settings, postfix, proposal), 1):
        print(f"\n{number}. {purpose}", *(f"     {printable(each)}" for each in commands), sep="\n")
    if dovecot:
        print(*map(printable, _filing(dovecot, proposal)), sep="\n")
    elif proposal.has_junk:
        print("\nTo file spam, deliver through Dovecot with a Sieve rule, as postfix.md shows.")
    return 0


def _filing(dovecot: Dovecot, proposal: Proposal) -> list[str]:
    junk = junk_name(dovecot, proposal.junk_folders())
    return f"""
To file spam, Postfix must deliver through Dovecot. Save this as {SCRIPT}:

{sieve_rule(dovecot, junk)}
Save this, which is for Dovecot {dovecot.version}, as {SETTINGS_FILE}:

{dovecot_settings(dovecot, junk)}
Then run: sievec {SCRIPT} && doveadm reload""".splitlines()


def _write(path: Path, text: str) -> bool:
    if os.path.lexists(path):
        return False
    umask = os.umask(0o022)  # both of the service's users read it, and it holds no secret
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except PermissionError:
        raise CommandError(
            f"cannot write {path}; run this as root, or name a file with -c"
        ) from None
    finally:
        os.umask(umask)
    return True


def _findings(postfix: Postfix | None, store: MailStore, proposal: Proposal) -> Iterator[str]:
    if not postfix:
        yield "Postfix:  not installed, or not configured"
    for service in postfix.receivers() if postfix else ():
        assert postfix
        chroot = f"chrooted in {postfix.queue}" if service.is_chrooted else "not chrooted"
        milters = ", ".join(postfix.milters(service)) or "none"
        yield f"Postfix:  {service.name} is {chroot}; its milters: {milters}"
    yield f"Mail:     {store.location or 'no mailboxes were found'}"
    for holding in proposal.holdings:
        title = "Junk:" if holding.role == "spam" else "Ham:"
        yield f"{title:10}{holding}: {holding.source}"
        yield from (f"{'':10}{fault.path}: {fault.cause}" for fault in holding.faults[:3])


def _steps(
    path: Path, settings: Settings, postfix: Postfix | None, proposal: Proposal
) -> Iterator[Step]:
    option = "" if path == SYSTEM_FILE else f" -c {shlex.quote(str(path))}"
    if edit := _edit_needed(settings, proposal):
        yield f"{edit} The file has the lines, as comments: {path}", []
    lack = settings.training.lacking(proposal.messages("spam"), proposal.messages("ham"))
    later = (
        f" It needs {lack}; until then mail passes unscored."
        if lack and settings.training.sources == proposal.training.sources
        else ""
    )
    is_following = settings.sharing.role == "follow"
    if not is_following:
        yield f"Learn from the mail that is there.{later}", [f"{PROGRAM} train{option}"]
    addresses = settings.listen.for_mail()
    if is_service(path):
        sockets = [SOCKET_UNITS[each] for each in addresses.values() if each in SOCKET_UNITS]
        units = [*sockets, DAEMON_UNIT, *([] if is_following else [WATCHER_UNIT])]
        yield (
            "Start the service, now and at each boot.",
            [f"systemctl enable --now {' '.join(units)}"],
        )
    else:
        yield "Start the daemon, and leave it running.", [f"{PROGRAM} serve{option}"]
        if not is_following:
            yield "The same for the trainer.", [f"{PROGRAM} train --watch{option}"]
    yield from _connecting(settings, postfix)
    yield "See that it all works.", [f"{PROGRAM} check{option}"]


def _edit_needed(settings: Settings, proposal: Proposal) -> str:
    training = settings.training
    if settings.sharing.role == "follow":
        return ""
    if not settings.trains_unattended:
        collect = "" if proposal.needs_imap else ", and turn on training.collect for the ham"
        return f"Say where your users put spam{collect}."
    if proposal.lacks_ham and not training.collect and training.ham == proposal.training.ham:
        return "This server keeps too little ham. If it always will, turn on training.collect."
    return ""


def _connecting(settings: Settings, postfix: Postfix | None) -> Iterator[Step]:
    milter = settings.listen.milter
    if not (postfix and milter):
        page = "proxy" if settings.listen.proxy else "spamc" if settings.listen.spamc else "postfix"
        yield f"Point your mail server at it, as {page}.md in the manual shows.", []
    elif any(map(postfix.has_no_milters, lacking := lacking_us(milter, postfix))):
        yield "Take no_milters out of Postfix's receive_override_options, and run init again.", []
    elif lacking:
        purpose = "Add it to Postfix, after any other milters. While it is down, mail passes."
        yield purpose, postfix.commands_to_add(milter, lacking)
