"""The daemon's log: one line an event, on standard error."""

import logging
import os

from spamd.filtering import Submission, Verdict
from spamd.mail.headers import message_id
from spamd.mail.printable import printable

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
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])


def message_line(submission: Submission, verdict: Verdict, seconds: float) -> str:
    envelope = submission.envelope
    recipients = ",".join([f"<{_word(to)}>" for to in envelope.recipients[:_MAX_RECIPIENTS]])
    if len(envelope.recipients) > _MAX_RECIPIENTS:
        recipients += f",+{len(envelope.recipients) - _MAX_RECIPIENTS}"
    if verdict.name == "unscored":
        result = f"verdict=unscored reason={verdict.reason}"
    else:
        result = (
            f"probability={verdict.probability:.4f} verdict={verdict.name} model={verdict.model}"
        )
    return (
        f"{_word(envelope.queue_id) or 'NOQUEUE'}: "
        f"client={_word(envelope.client_name)}[{_word(envelope.client_address)}] "
        f"from=<{_word(envelope.sender)}> to={recipients} "
        f"message-id={_word(message_id(submission.raw).decode(errors='backslashreplace'))} "
        f"{result} action={verdict.action.name.lower()} time={seconds * 1000:.1f}ms"
    )


def _word(text: str) -> str:
    """With no blank in it, a sender's text cannot pose as another field."""
    return printable(text[:_MAX_VALUE]).replace(" ", "\\x20")[:_MAX_VALUE]
