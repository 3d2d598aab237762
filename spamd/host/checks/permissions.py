"""Can the trainer and the daemon use their files, and can nobody else read the secret ones?"""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from spamd.host.checks.finding import Finding, Installation
from spamd.host.checks.users import User
from spamd.host.units import is_service
from spamd.state.daemons import daemon_folder
from spamd.state.models import model_folder, model_path
from spamd.state.owners import DAEMON, TRAINER
from spamd.state.spool import COLLECTED, TOLD
from spamd.training.store.database import database_path

Need = tuple[Path, int, str]
"""A path, the access to it, and the command that would mend it."""


def check_permissions(installation: Installation) -> Iterator[Finding]:
    state = Path(installation.settings.state_dir)
    if not os.path.isdir(state):
        yield Finding("failed", f"there is no folder {state}", "run `spamd train`, which makes it")
        return
    trainer = User.working_in(state)
    daemon = User.working_in(daemon_folder(str(state)))
    if User.is_stranger_in(state):
        yield Finding(
            "note", f"{state} is another user's, so it was not checked", "run this as root"
        )
        return
    faults = [
        *_lacks("the trainer", trainer, list(_trainer_needs(state, trainer))),
        *_lacks("the daemon", daemon, list(_daemon_needs(installation, daemon))),
        *_leaks(installation, daemon if daemon.uid not in (0, trainer.uid) else None),
    ]
    if is_service(installation.config_file) and str(trainer) != TRAINER:
        mend = f"run: chown {TRAINER}: {shlex.quote(str(state))}"
        faults.append(Finding("failed", f"{state} belongs to {trainer}, not to {TRAINER}", mend))
    own = daemon_folder(str(state))
    if state.stat().st_uid and own.exists() and not own.stat().st_uid:
        heir = DAEMON if str(trainer) == TRAINER else trainer
        mend = f"run: chown -R {heir}: {shlex.quote(str(own))}"
        faults.append(
            Finding("failed", f"{own} belongs to root, so the daemon would stay root", mend)
        )
    yield from faults or [
        Finding("ok", f"the trainer ({trainer}) and the daemon ({daemon}) can use their files")
    ]


def _trainer_needs(state: Path, trainer: User) -> Iterator[Need]:
    for path in (state, database_path(str(state)), state / "train.lock", state / "models"):
        yield path, os.R_OK | os.W_OK, f"chown {trainer}: {{0}} && chmod u+rwX {{0}}"
    for spool in (COLLECTED, TOLD):
        yield (
            spool.folder(str(state)),
            os.W_OK | os.X_OK,
            f"chgrp {trainer.group} {{0}} && chmod g+rwx {{0}}",
        )


def _daemon_needs(installation: Installation, daemon: User) -> Iterator[Need]:
    settings = installation.settings
    readable = f"chgrp {daemon.group} {{0}} && chmod g+rX {{0}}"
    yield Path(settings.state_dir), os.X_OK, readable
    if installation.config_file:
        yield installation.config_file.absolute().parent, os.X_OK, readable
        yield installation.config_file, os.R_OK, readable
    yield model_path(model_folder(settings)), os.R_OK, readable
    sharing = settings.sharing
    files = (sharing.password_file, sharing.ca_file, sharing.cert_file, sharing.key_file)
    for name in files if sharing.role == "follow" else ():
        if name:
            yield Path(name), os.R_OK, readable
    own = daemon_folder(settings.state_dir)
    for path in (own, *(spool.folder(settings.state_dir) for spool in (COLLECTED, TOLD))):
        yield path, os.W_OK | os.X_OK, f"chown {daemon}: {{0}} && chmod u+rwx {{0}}"


def _lacks(role: str, user: User, needs: list[Need]) -> Iterator[Finding]:
    needs = [need for need in needs if os.path.exists(need[0])]
    for need, has in zip(needs, user.attempt(partial(_has_access, needs)), strict=True):
        if not has:
            yield _fault(f"{role} ({user}) cannot", need)


def _leaks(installation: Installation, daemon: User | None) -> Iterator[Finding]:
    """`daemon` is None if it has no user of its own."""
    settings = installation.settings
    imap, sharing = settings.training.imap, settings.sharing
    pattern = glob.escape(imap.password_file or imap.token_file or "")
    secrets = [
        database_path(settings.state_dir),
        *map(Path, glob.glob(re.sub(r"\{(user|host)\}", "*", pattern))),
    ]
    if sharing.role == "publish":
        names = (sharing.password_file, sharing.key_file or sharing.cert_file)
        secrets += [Path(name) for name in names if name]
    if not daemon:
        for path in (each for each in secrets if each.exists() and each.stat().st_mode & 0o004):
            yield Finding(
                "failed", f"anybody may read {path}", f"run: chmod 600 {shlex.quote(str(path))}"
            )
        return
    state = Path(settings.state_dir)
    owner = User.working_in(state)
    forbidden = [(path, os.R_OK, f"chown {owner} {{0}} && chmod 600 {{0}}") for path in secrets]
    forbidden += [
        (path, os.W_OK, f"chown {owner} {{0}} && chmod go-w {{0}}")
        for path in (state, model_path(str(state)))
    ]
    for need, has in zip(forbidden, daemon.attempt(partial(_has_access, forbidden)), strict=True):
        if has:
            yield _fault(f"the daemon ({daemon}) can", need)


def _fault(who: str, need: Need) -> Finding:
    path, mode, mend = need
    verb = "write" if mode & os.W_OK else "read"
    return Finding("failed", f"{who} {verb} {path}", f"run: {mend.format(shlex.quote(str(path)))}")


def _has_access(needs: list[Need]) -> list[bool]:
    return [os.access(path, mode) for path, mode, _ in needs]
