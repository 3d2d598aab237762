"""The daemon's log: one line an event, as text or JSON."""

import logging
import os
import time
from collections.abc import Mapping
from functools import lru_cache

import msgspec

from spamd.daemon.log_stream import LogStream
from spamd.filtering.submission import Submission
from spamd.filtering.verdict import Action, Verdict
from spamd.mail.headers import message_id
from spamd.mail.printable import printable

log = logging.getLogger(__name__)

# Lines under 4 KiB reach a pipe in one piece, so those of two workers never mix.
_MAX_RECIPIENTS = 20
_MAX_VALUE = 120
_ACTIONS = {action: {"action": action.name.lower()} for action in Action}
_PRIORITIES = {"info": "", "warning": "<4>", "error": "<3>"}  # as journald reads them


class _Writer(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.is_json = self.is_journal = False
        self.stream = LogStream()

    def emit(self, record: logging.LogRecord) -> None:
        level = "error" if record.levelno >= logging.ERROR else record.levelname.lower()
        text = printable(record.getMessage())
        self.write(level, {"event": "notice", "text": text} if self.is_json else text)

    def write(self, level: str, content: str | Mapping[str, object]) -> None:
        lines = self._line(level, content)
        if lost := self.stream.lost:
            text = f"{lost:,} lines of this log were lost, as its reader did not take them"
            lines = (
                self._line("warning", {"event": "notice", "text": text} if self.is_json else text)
                + lines
            )
        self.stream.write(lines)

    def _line(self, level: str, content: str | Mapping[str, object]) -> bytes:
        start = _PRIORITIES[level] if self.is_journal else ""
        if not isinstance(content, str):
            common = {"time": round(time.time(), 3), "level": level, "pid": os.getpid()}
            return b"%s%s\n" % (start.encode(), msgspec.json.encode({**common, **content}))
        if not self.is_journal:  # journald adds time and process itself
            start = _stamp(int(time.time()), os.getpid())
        return f"{start}{'' if level == 'info' else f'{level}: '}{content}\n".encode()


_WRITER = _Writer()


@lru_cache(maxsize=1)
def _stamp(second: int, process: int) -> str:
    return f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(second))} spamd[{process}]: "


def start_logging() -> None:
    _WRITER.stream.open()
    if journal := os.environ.get("JOURNAL_STREAM"):  # a shell that was started by a unit has it too
        stream = os.fstat(2)
        _WRITER.is_journal = journal == f"{stream.st_dev}:{stream.st_ino}"
    logging.basicConfig(level=logging.INFO, handlers=[_WRITER])


def use_log_format(name: str) -> None:
    _WRITER.is_json = name == "json"


def log_message(
    submission: Submission, verdict: Verdict, seconds: float, outcome: Mapping[str, str]
) -> None:
    """`outcome` is the listener's own fields. `logging` would cost a fifth as much as scoring."""
    line = _message_fields if _WRITER.is_json else _message_text
    _WRITER.write("info", line(submission, verdict, seconds, outcome))


def _message_text(
    submission: Submission, verdict: Verdict, seconds: float, outcome: Mapping[str, str]
) -> str:
    envelope = submission.envelope
    recipients = ",".join([f"<{word(to)}>" for to in envelope.recipients[:_MAX_RECIPIENTS]])
    if len(envelope.recipients) > _MAX_RECIPIENTS:
        recipients += f",+{len(envelope.recipients) - _MAX_RECIPIENTS}"
    own = [
        f"{name}={quoted(value) if name == 'reply' and value != 'none' else word(value)}"
        for name, value in outcome.items()
    ]
    return (
        f"{word(envelope.queue_id) or 'NOQUEUE'}: "
        f"client={word(envelope.client_name)}[{word(envelope.client_address)}] "
        f"from=<{word(envelope.sender)}> to={recipients} "
        f"message-id={word(_message_id(submission.raw))} "
        f"{verdict.summary} {' '.join(own)} time={seconds * 1000:.1f}ms"
    )


def _message_fields(
    submission: Submission, verdict: Verdict, seconds: float, outcome: Mapping[str, str]
) -> dict[str, object]:
    envelope = submission.envelope
    texts = {
        "queue_id": envelope.queue_id,
        "client_name": envelope.client_name,
        "client_address": envelope.client_address,
        "from": envelope.sender,
        "message_id": _message_id(submission.raw),
        **outcome,
    }
    return {
        "event": "message",
        "listener": submission.listener,
        **{name: _cut(text) for name, text in texts.items()},
        "to": list(map(_cut, envelope.recipients[:_MAX_RECIPIENTS])),
        "recipients": len(envelope.recipients),
        "verdict": verdict.name,
        "probability": verdict.probability,  # NaN is written as null
        "model": verdict.model or None,
        "reason": verdict.reason or None,
        "partial": verdict.partial,
        "seconds": round(seconds, 6),
    }


def log_lines(error: Exception) -> None:
    for line in str(error).splitlines():
        log.error("%s", line)


def log_lesson(raw: bytes, lesson: str, user: str) -> None:
    log.info("told: %s message-id=%s user=%s", lesson, word(_message_id(raw)), word(user))


def _message_id(raw: bytes) -> str:
    return message_id(raw).decode(errors="backslashreplace")


def action_of(verdict: Verdict) -> Mapping[str, str]:
    return _ACTIONS[verdict.action]


def word(text: str) -> str:
    """With no blank in it, a sender's text cannot pose as another field."""
    return printable(text[:_MAX_VALUE]).replace(" ", "\\x20")[:_MAX_VALUE]


def quoted(text: str) -> str:
    return '"{}"'.format(_cut(text).replace('"', "'"))


def _cut(text: str) -> str:
    return printable(text[:_MAX_VALUE])[:_MAX_VALUE]
