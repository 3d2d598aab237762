"""The daemon's log: one line an event, on standard error."""

import logging
import os

from spamd.filtering import Submission, Verdict
from spamd.mail.headers import message_id
from spamd.mail.printable import printable

log = logging.getLogger(__name__)

# Lines under 4 KiB reach a pipe in one piece, so those of two workers never mix.
_MAX_RECIPIENTS = 20
_MAX_VALUE = 120
_PREFIXES = {logging.WARNING: "warning: ", logging.ERROR: "error: "}


class _Formatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._stamped = "JOURNAL_STREAM" not in os.environ  # journald adds time and process itself

    def format(self, record: logging.LogRecord) -> str:
        line = _PREFIXES.get(record.levelno, "") + printable(record.getMessage())
        if self._stamped:
            return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} spamd[{record.process}]: {line}"
        return line


def start_logging() -> None:
    # What no line shows need not be gathered for each; the logging manual names these switches.
    logging.logThreads = logging.logMultiprocessing = False
    logging._srcfile = None
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.getLogger("mail.log").disabled = True  # aiosmtpd's, which quotes all that it is sent


def log_message(submission: Submission, verdict: Verdict, seconds: float, outcome: str) -> None:
    """`outcome` is the listener's own fields."""
    envelope = submission.envelope
    recipients = ",".join([f"<{word(to)}>" for to in envelope.recipients[:_MAX_RECIPIENTS]])
    if len(envelope.recipients) > _MAX_RECIPIENTS:
        recipients += f",+{len(envelope.recipients) - _MAX_RECIPIENTS}"
    log.info(
        "%s",
        f"{word(envelope.queue_id) or 'NOQUEUE'}: "
        f"client={word(envelope.client_name)}[{word(envelope.client_address)}] "
        f"from=<{word(envelope.sender)}> to={recipients} {_message_id_field(submission.raw)} "
        f"{verdict.summary} {outcome} time={seconds * 1000:.1f}ms",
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
