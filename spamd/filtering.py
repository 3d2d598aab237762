"""The only place where a `Verdict` is decided: policy, thresholds, headers and faults."""

import logging
import math
import signal
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from typing import Literal, NoReturn

from spamd.classify.model import Model
from spamd.classify.odds import log_odds_of, probability_of
from spamd.classify.scoring import log_odds
from spamd.config.mailboxes import excluded_addresses, is_among, is_excluded, report_addresses
from spamd.config.settings import Settings
from spamd.mail.message import parse_mails

log = logging.getLogger(__name__)

OWN_HEADERS = ("X-Spam-Probability", "X-Spam-Verdict")
SPAMASSASSIN_HEADERS = ("X-Spam-Flag", "X-Spam-Status")
_FAULT_REPLY = "451 4.7.1 The message could not be checked; try again later"
_TAG_POINTS = 5.0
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
    raw: bytes
    envelope: Envelope
    deletions: int = 0
    """How many copies of our headers the mail server would have to delete, one by one."""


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
    reason: str = ""
    """Why the message is unscored."""
    reply: str = ""
    """The SMTP reply, if the action is to refuse."""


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
        return [
            replace(verdict, name="spam", action=Action.ACCEPT, reply="")
            if verdict.name == "reject" and self._is_report(submission.envelope)
            else verdict
            for submission, verdict in zip(batch, verdicts, strict=True)
        ]

    def is_collected(self, envelope: Envelope, verdict: Verdict) -> bool:
        """Whether `training.collect` may take the message for ham, should nobody report it."""
        training = self.settings.training
        return (
            training.collect
            and (verdict.name == "ham" or verdict.reason == "no-model")
            and not (envelope.login or self._is_report(envelope))
            and not self._is_excluded(envelope)
        )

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
            return self._unscored("no-model")
        if self.settings.exempt.authenticated and submission.envelope.login:
            return self._unscored("authenticated")
        return None

    def _scan(self, model: Model, raws: list[bytes]) -> list[Verdict]:
        scan = self.settings.scan
        try:
            _set_deadline(scan.timeout)
            try:
                scores = log_odds(model, parse_mails(raws, scan.limit_bytes))
            finally:
                _set_deadline(0)
            return [self._scored(model, score) for score in scores]
        except Exception as error:  # one message's fault must not stop the next
            if len(raws) > 1:
                return [self._scan(model, [raw])[0] for raw in raws]
            # The error's own text may quote the mail, so only its kind and place are logged.
            place = traceback.extract_tb(error.__traceback__)[-1]
            log.error("scoring failed: %s at %s:%s", type(error).__name__, *place[:2])
            return [self._fault("timeout" if isinstance(error, TimeoutError) else "error")]

    def _scored(self, model: Model, score: float) -> Verdict:
        if not math.isfinite(score):
            raise ArithmeticError
        settings = self.settings
        probability = probability_of(score)
        name: Literal["ham", "spam", "reject"]
        name = "spam" if probability >= settings.thresholds.tag else "ham"
        headers: tuple[tuple[str, str], ...] = (
            ("X-Spam-Probability", f"{probability:.4f}"),
            ("X-Spam-Verdict", f"{name}; model={model.id}"),
        )
        if settings.headers.spamassassin:
            headers += _spamassassin_headers(score, settings.thresholds.tag, name == "spam")
        action, reply = Action.ACCEPT, ""
        if settings.thresholds.reject is not None and probability >= settings.thresholds.reject:
            name, action = "reject", Action.QUARANTINE
            if settings.reject.action == "refuse":
                action, reply = Action.REFUSE, settings.reject.reply
        return Verdict(
            name, action, headers, self._written(), model.id, score, probability, reply=reply
        )

    def _unscored(self, reason: str) -> Verdict:
        headers = (("X-Spam-Verdict", f"unscored; reason={reason}"),)
        return Verdict("unscored", Action.ACCEPT, headers, self._written(), reason=reason)

    def _fault(self, reason: str) -> Verdict:
        if self.settings.scan.on_fault == "tempfail":
            return _deferred(reason, _FAULT_REPLY)
        return self._unscored(reason)

    def _written(self) -> tuple[str, ...]:
        return OWN_HEADERS + (SPAMASSASSIN_HEADERS if self.settings.headers.spamassassin else ())


def _deferred(reason: str, reply: str) -> Verdict:
    return Verdict("unscored", Action.REFUSE, (), (), reason=reason, reply=reply)


def _spamassassin_headers(score: float, tag: float, is_spam: bool) -> tuple[tuple[str, str], ...]:
    # One point for each unit of log-odds. Rounding never crosses the threshold.
    points = _TAG_POINTS + score - log_odds_of(tag)
    points = max(points, _TAG_POINTS) if is_spam else min(points, _TAG_POINTS - 0.1)
    status = f"{'Yes' if is_spam else 'No'}, score={points:.1f} required={_TAG_POINTS:.1f}"
    flag = (("X-Spam-Flag", "YES"),) if is_spam else ()
    return (*flag, ("X-Spam-Status", status))


def _set_deadline(seconds: float) -> None:
    """Raise TimeoutError after this much processor time, so a busy host causes no fault."""
    _handle_deadlines()
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)


@cache
def _handle_deadlines() -> None:
    def expire(*_: object) -> NoReturn:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, expire)
