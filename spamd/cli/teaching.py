"""The part of `spamd explain` that says who has taught the model about a sender."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from spamd.cli.report import counted, when
from spamd.cli.terminal import PROGRAM, for_terminal, warn
from spamd.config.settings import Settings
from spamd.mail.message import Mail
from spamd.state.history import is_held
from spamd.training.labels.rules import Act
from spamd.training.labels.updating import read_labelled
from spamd.training.lookup import Teaching, teaching_about
from spamd.training.store.database import StoreError, database_path

_ACTS_SHOWN = 10


@contextmanager
def teachers(settings: Settings) -> Iterator[Callable[[Mail], Teaching | None]]:
    """Its function gives None where there are no samples, or they cannot be read."""
    with ExitStack() as stack:
        store = None
        if os.access(database_path(settings.state_dir), os.R_OK | os.W_OK):
            try:
                store = stack.enter_context(read_labelled(settings))
            except StoreError as error:  # the score can be explained all the same
                warn(str(error))
        yield lambda mail: teaching_about(store, mail) if store else None


def teaching_lines(
    teaching: Teaching | None, config: str | None, settings: Settings
) -> Iterator[str]:
    if not teaching:
        yield "Only the trainer's user, on the host that trains, can see who has taught the model."
        return
    acts = sorted(teaching.acts, key=lambda each: not each[1])
    yield (
        "Who has taught the model about this sender:"
        if acts
        else "Nobody has acted on this sender's mail."
    )
    for act, is_same_mailing in acts[:_ACTS_SHOWN]:
        which = "this mailing" if is_same_mailing else "another mailing"
        yield for_terminal(f"  {when(act.time)}, {which}: {act.user or 'the sysadmin'} {act.how}.")
        if act.set_aside:
            yield f"    Set aside: {act.set_aside}."
        yield f"    To {'make it count' if act.set_aside else 'undo it'}: {_command(act, config)}"
    if len(acts) > _ACTS_SHOWN:
        yield f"  And {len(acts) - _ACTS_SHOWN:,} more, which --json lists."
    if acts and is_held(settings.state_dir):
        yield "A rollback holds publishing, so the latest of these may not be in effect."
    if teaching.kept:
        yield f"Learnt as ham, since users keep them: {counted(teaching.kept, 'message')}."
    if teaching.filed:
        yield f"Learnt as spam, by a filter's verdict: {counted(teaching.filed, 'message')}."
    yield ""


def teaching_json(teaching: Teaching | None, config: str | None) -> list[dict[str, object]] | None:
    if not teaching:
        return None
    return [
        {
            "user": act.user or None,
            "time": act.time,
            "label": "spam" if act.is_spam else "ham",
            "how": act.how,
            "same_mailing": is_same_mailing,
            "set_aside": act.set_aside or None,
            "command": _command(act, config),
        }
        for act, is_same_mailing in teaching.acts
    ]


def _command(act: Act, config: str | None) -> str:
    label = "spam" if bool(act.is_spam) == bool(act.set_aside) else "ham"
    option = f" -c {shlex.quote(os.path.abspath(config))}" if config else ""
    return f"{PROGRAM} train{option} --{label}-sample {act.sample.hex()}"
