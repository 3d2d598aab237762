"""Can the trainer read what it is to learn from?"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from spamd.config.mailboxes import imap_source
from spamd.host.checks.finding import Finding, Installation
from spamd.host.checks.users import User
from spamd.host.holdings import survey

_FAULTS_SHOWN = 5


def check_sources(installation: Installation) -> Iterator[Finding]:
    settings = installation.settings
    if settings.sharing.role == "follow":
        return
    if not settings.trains_unattended:
        remedy = "set training.spam and training.ham; `spamd init` shows what fits this host"
        yield Finding("note", "none are configured, so nothing is learnt from users", remedy)
        return
    if User.is_stranger_in(Path(settings.state_dir)):
        yield Finding("note", "they are another user's to read", "run this as root")
        return
    trainer = User.working_in(Path(settings.state_dir), reads_all=True)
    for holding in trainer.attempt(partial(survey, settings.training)):
        name = f"training.{holding.role} {holding.source}"
        remedy = f"let {trainer} read it, read it over IMAP, or name it in training.exclude"
        if imap_source(holding.source):
            remedy = "correct the URL, or the settings under training.imap"
        for fault in holding.faults[:_FAULTS_SHOWN]:
            yield Finding("failed", f"cannot read {fault.path}: {fault.cause}", remedy)
        if len(holding.faults) > _FAULTS_SHOWN:
            more = len(holding.faults) - _FAULTS_SHOWN
            yield Finding("failed", f"{name} has {more:,} more that cannot be read", remedy)
        if holding.folders and not holding.faults:
            yield Finding("ok", f"{name} has {holding}")
        elif not holding.faults:
            remedy = "correct it, unless your users have yet to make such a folder"
            yield Finding("note", f"{name} matches no folder", remedy)
