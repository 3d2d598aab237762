"""The only place where a `Verdict` is decided: policy, thresholds, headers and faults."""

import logging
import math
import signal
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache
from typing import Literal, NoReturn

from spamd.classify.explanation import explain, strongest
from spamd.classify.model import Model
from spamd.classify.odds import log_odds_of, probability_of
from spamd.classify.scoring import log_odds
from spamd.config.mailboxes import excluded_addresses, is_among, is_excluded, report_addresses
from spamd.config.settings import Listener, Settings
from spamd.mail.message import parse_mails
from spamd.mail.printable import printable

log = logging.getLogger(__name__)

OWN_HEADERS = ("X-Spam-Probability", "X-Spam-Verdict")
SPAMASSASSIN_HEADERS = ("X-Spam-Flag", "X-Spam-Status")
_FAULT_REPLY = "451 4.7.1 The message could not be checked; try again later"
TAG_POINTS = 5.0
"""SpamAssassin's threshold."""
_REPORTED_PARTS = 5
_REPORTED_CHARS = 60
MAX_DELETIONS = 4000
"""Postfix's time for these is quadratic: 0.75 s at this number, and cleanup aborts at 12,000."""
_FORGED_REPLY = "451 4.7.1 The message has too many X-Spam headers"


@dataclass(frozen=True, slots=True)
class Envelope:
    """For policy and the log only. It never affects a score."""

    queue_id: str = ""
    client_name: str = ""
    client_address: str = ""
    helo: str = ""
    login: str = ""
    sender: str = ""
    recipients: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Submission:
    raw: bytes = field(repr=False)  # the event loop logs the arguments of a callback that fails
    envelope: Envelope
    deletions: int = 0
    """How many copies of our headers the mail server would have to delete, one by one."""
    listener: Listener = "milter"
    wants_report: bool = False


class Action(Enum):
    ACCEPT = auto()
    QUARANTINE = auto()
    REFUSE = auto()


@dataclass(frozen=True, slots=True)
class Verdict:
    name: Literal["ham", "spam", "reject", "unscored"]
    action: Action
    add_headers: tuple[tuple[str, str], ...]
    remove_headers: tuple[str, ...]
    """Incoming copies of these are forged, or stale."""
    model: str = ""
    log_odds: float = math.nan
    probability: float = math.nan
    points: float = 0.0
    """On SpamAssassin's scale, with one decimal."""
    reason: str = ""
    """Why the message is unscored."""
    reply: str = ""
    """The SMTP reply, if the action is to refuse."""
    report: str = ""
    """What has pushed the score most each way, if that was asked for. It quotes the message."""

    @property
    def is_spam(self) -> bool:
        return self.name in ("spam", "reject")

    @property
    def summary(self) -> str:
        """For the log and for spamc's report."""
        if self.name == "unscored":
            return f"verdict=unscored reason={self.reason}"
        return f"probability={self.probability:.4f} verdict={self.name} model={self.model}"


@dataclass(frozen=True, slots=True)
class Filter:
    settings: Settings
    model: Model | None

    def decide(self, batch: Sequence[Submission]) -> list[Verdict]:
        """A verdict for each message in one of `batches`, whatever goes wrong."""
        early = [self._without_scoring(submission) for submission in batch]
        raws = [each.raw for each, verdict in zip(batch, early, strict=True) if not verdict]
        scored = iter(self._scan(self.model, raws) if self.model and raws else ())
        verdicts = [verdict or next(scored) for verdict in early]
        return [self._fitted(*pair) for pair in zip(verdicts, batch, strict=True)]

    def is_collected(self, envelope: Envelope, verdict: Verdict) -> bool:
        """Whether `training.collect` may take the message for ham, should nobody report it."""
        training = self.settings.training
        return (
            training.collect
            and bool(envelope.recipients)  # or `exclude` and the report addresses could not apply
            and (verdict.name == "ham" or verdict.reason == "no-model")
            and not (envelope.login or self._is_report(envelope))
            and not self._is_excluded(envelope)
        )

    def _fitted(self, verdict: Verdict, submission: Submission) -> Verdict:
        """The verdict as this message's listener and recipients allow it."""
        if verdict.name == "reject" and not self._may_reject(submission):
            verdict = replace(verdict, name="spam", action=Action.ACCEPT, reply="")
        if self.settings.headers.spamassassin or submission.listener == "spamc":
            verdict = _with_spamassassin_headers(verdict)
        if submission.wants_report and self.model and verdict.name != "unscored":
            verdict = replace(verdict, report=self._report(self.model, submission.raw))
        return verdict

    def _report(self, model: Model, raw: bytes) -> str:
        scan = self.settings.scan
        try:
            with _deadline(scan.timeout):
                explanation = explain(model, parse_mails([raw], scan.limit_bytes)[0])
        except Exception as error:  # the verdict stands without it
            log.error("explaining failed: %s", fault_place(error))
            return ""
        for_spam, for_ham = strongest(explanation, _REPORTED_PARTS)
        return "".join(
            f"{part.log_odds:+.2f} {part.kind} {printable(part.text[:_REPORTED_CHARS])}\n"
            for part in (*for_spam, *for_ham)
        )

    def _may_reject(self, submission: Submission) -> bool:
        settings, listener = self.settings, submission.listener
        if listener != "milter" and settings.reject.action == "quarantine":
            return False
        if listener == "proxy" and settings.proxy.position == "after-queue":
            return False
        return not self._is_report(submission.envelope)

    def _is_excluded(self, envelope: Envelope) -> bool:
        patterns = excluded_addresses(self.settings.training.exclude)
        return any(is_excluded(recipient, patterns) for recipient in envelope.recipients)

    def _is_report(self, envelope: Envelope) -> bool:
        addresses = report_addresses(self.settings.training)
        return any(is_among(recipient, addresses) for recipient in envelope.recipients)

    def _without_scoring(self, submission: Submission) -> Verdict | None:
        if submission.deletions > MAX_DELETIONS:
            return _deferred("forged-headers", _FORGED_REPLY)
        if self.model is None:
            return _unscored("no-model")
        if self.settings.exempt.authenticated and submission.envelope.login:
            return _unscored("authenticated")
        return None

    def _scan(self, model: Model, raws: list[bytes]) -> list[Verdict]:
        scan = self.settings.scan
        try:
            with _deadline(scan.timeout):
                scores = log_odds(model, parse_mails(raws, scan.limit_bytes))
            return [self.scored(model, score) for score in scores]
        except Exception as error:  # one message's fault must not stop the next
            if len(raws) > 1:
                return [self._scan(model, [raw])[0] for raw in raws]
            log.error("scoring failed: %s", fault_place(error))
            return [self._fault("timeout" if isinstance(error, TimeoutError) else "error")]

    def scored(self, model: Model, score: float) -> Verdict:
        if not math.isfinite(score):
            raise ArithmeticError
        settings = self.settings
        probability = probability_of(score)
        name: Literal["ham", "spam", "reject"]
        name = "spam" if probability >= settings.thresholds.tag else "ham"
        headers = (
            ("X-Spam-Probability", f"{probability:.4f}"),
            ("X-Spam-Verdict", f"{name}; model={model.id}"),
        )
        points = _points(score, settings.thresholds.tag, is_spam=name == "spam")
        action, reply = Action.ACCEPT, ""
        if settings.thresholds.reject is not None and probability >= settings.thresholds.reject:
            name, action = "reject", Action.QUARANTINE
            if settings.reject.action == "refuse":
                action, reply = Action.REFUSE, settings.reject.reply
        return Verdict(
            name, action, headers, OWN_HEADERS, model.id, score, probability, points, reply=reply
        )

    def _fault(self, reason: str) -> Verdict:
        if self.settings.scan.on_fault == "tempfail":
            return _deferred(reason, _FAULT_REPLY)
        return _unscored(reason)


def fault_place(error: Exception) -> str:
    """For the log. The error's own text may quote the mail."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"


def _unscored(reason: str) -> Verdict:
    headers = (("X-Spam-Verdict", f"unscored; reason={reason}"),)
    return Verdict("unscored", Action.ACCEPT, headers, OWN_HEADERS, reason=reason)


def _deferred(reason: str, reply: str) -> Verdict:
    return Verdict("unscored", Action.REFUSE, (), (), reason=reason, reply=reply)


def _points(score: float, tag: float, *, is_spam: bool) -> float:
    """One for each unit of log-odds. Exim compares them as printed, so rounding never crosses."""
    points = round((TAG_POINTS + score - log_odds_of(tag)) * 10) / 10
    return max(points, TAG_POINTS) if is_spam else min(points, TAG_POINTS - 0.1)


def _with_spamassassin_headers(verdict: Verdict) -> Verdict:
    headers = verdict.add_headers
    if verdict.is_spam:
        headers += (("X-Spam-Flag", "YES"),)
    if verdict.name != "unscored":
        status = f"score={verdict.points:.1f} required={TAG_POINTS:.1f}"
        headers += (("X-Spam-Status", f"{'Yes' if verdict.is_spam else 'No'}, {status}"),)
    return replace(verdict, add_headers=headers, remove_headers=OWN_HEADERS + SPAMASSASSIN_HEADERS)


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Raise TimeoutError after this much processor time, so a busy host causes no fault."""
    _handle_deadlines()
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@cache
def _handle_deadlines() -> None:
    def expire(*_: object) -> NoReturn:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, expire)
