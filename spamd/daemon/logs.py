"""The daemon's log: one line an event, on standard error."""

import logging
import os
import time
from contextlib import suppress
from functools import lru_cache

from spamd.filtering import Submission, Verdict
from spamd.mail.headers import message_id
from spamd.mail.printable import printable

log = logging.getLogger(__name__)

# Lines under 4 KiB reach a pipe in one piece, so those of two workers never mix.
_MAX_RECIPIENTS = 20
_MAX_VALUE = 120
_PREFIXES = {logging.WARNING: "warning: ", logging.ERROR: "error: "}


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _write(_PREFIXES.get(record.levelno, "") + printable(record.getMessage()))


def _write(line: str) -> None:
    with suppress(OSError):  # mail matters more than its log
        os.write(2, f"{_stamp(int(time.time()), os.getpid())}{line}\n".encode())


@lru_cache(maxsize=1)
def _stamp(second: int, process: int) -> str:
    if "JOURNAL_STREAM" in os.environ:  # journald adds time and process itself
        return ""
    return f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(second))} spamd[{process}]: "


def start_logging() -> None:
    logging.basicConfig(level=logging.INFO, handlers=[_Handler()])


def log_message(submission: Submission, verdict: Verdict, seconds: float, outcome: str) -> None:
    """`outcome` is the listener's own fields."""
    envelope = submission.envelope
    recipients = ",".join([f"<{word(to)}>" for to in envelope.recipients[:_MAX_RECIPIENTS]])
    if len(envelope.recipients) > _MAX_RECIPIENTS:
        recipients += f",+{len(envelope.recipients) - _MAX_RECIPIENTS}"
    _write(  # through `logging`, this would cost a fifth as much as scoring does
        f"{word(envelope.queue_id) or 'NOQUEUE'}: "
        f"client={word(envelope.client_name)}[{word(envelope.client_address)}] "
        f"from=<{word(envelope.sender)}> to={recipients} {_message_id_field(submission.raw)} "
        f"{verdict.summary} {outcome} time={seconds * 1000:.1f}ms"
    )


def log_lesson(raw: bytes, lesson: str, user: str) -> None:
    log.info("told: %s %s user=%s", lesson, _message_id_field(raw), word(user))


def _message_id_field(raw: bytes) -> str:
    return f"message-id={word(message_id(raw).decode(errors='backslashreplace'))}"


def action_field(verdict: Verdict) -> str:
    return f"action={verdict.action.name.lower()}"


def word(text: str) -> str:
    """With no blank in it, a sender's text cannot pose as another field."""
    return printable(text[:_MAX_VALUE]).replace(" ", "\\x20")[:_MAX_VALUE]


def quoted(text: str) -> str:
    return '"{}"'.format(printable(text[:_MAX_VALUE]).replace('"', "'")[:_MAX_VALUE])
