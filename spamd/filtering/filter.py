"""From a message to its verdict."""

import logging
import math
import traceback
from collections.abc import Callable

from msgspec.structs import replace

from spamd.classify.model import Model
from spamd.classify.odds import probability_of
from spamd.classify.scoring import Score, score_of
from spamd.config.settings import Settings
from spamd.filtering.deadline import Deadline
from spamd.filtering.policy import Policy
from spamd.filtering.submission import Envelope, Submission
from spamd.filtering.verdict import (
    OWN_HEADERS,
    Action,
    Reason,
    Shortfall,
    Verdict,
    deferred,
    points_of,
    unscored,
    with_spamassassin_headers,
)
from spamd.mail.message import Mail, parse_mail
from spamd.mail.printable import printable
from spamd.mail.salvage import undecoded
from spamd.mail.search import find

log = logging.getLogger(__name__)

GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_GTUBE_LOG_ODDS = 100.0
_FAULT_REPLY = "451 4.7.1 The message could not be checked; try again later"
_REPORTED_ROWS = 5
_REPORTED_CHARS = 60
MAX_DELETIONS = 4000
"""Postfix's time for these is quadratic: 0.75 s at this number, and cleanup aborts at 12,000."""
_FORGED_REPLY = "451 4.7.1 The message has too many X-Spam headers"
_NO_ENVELOPE = Submission(b"", Envelope())


class Filter:
    def __init__(
        self, settings: Settings, model: Model | None, policy: Policy | None = None
    ) -> None:
        self.settings = settings
        self.model = model
        self.policy = policy or Policy(settings)

    def decide(
        self, submission: Submission, on_attempt: Callable[[], None] = lambda: None
    ) -> Verdict:
        """There is one, whatever goes wrong.

        `on_attempt` is called before each attempt to score, which may take `scan.timeout`.
        """
        verdict, score = self._scan(submission, on_attempt)
        return self._fitted(submission, verdict, score)

    def read(self, raw: bytes) -> tuple[Verdict, Mail | None]:
        """For explaining: the verdict on a file, and the reading that it rests on."""
        verdict, score = self._scan(Submission(raw, Envelope()), lambda: None)
        return verdict, score.mail if score else None

    def scored(self, mail: Mail, score: float, submission: Submission = _NO_ENVELOPE) -> Verdict:
        if _has_gtube(mail):
            score = _GTUBE_LOG_ODDS
        if not math.isfinite(score):
            raise ArithmeticError
        settings, model = self.settings, self.model.id if self.model else "none"
        probability = probability_of(score)
        is_spam = probability >= settings.thresholds.tag
        headers = (
            ("X-Spam-Probability", f"{probability:.4f}"),
            ("X-Spam-Verdict", f"{'spam' if is_spam else 'ham'}; model={model}"),
        )
        points = points_of(score, settings.thresholds.tag, is_spam=is_spam)
        common = (headers, OWN_HEADERS, model, score, probability, points)
        if not is_spam:
            return Verdict("ham", Action.ACCEPT, *common)
        tag = (settings.headers.subject_tag or "").strip()
        is_exempt = self.policy.exemption(submission, mail)  # and so scored only for the GTUBE
        if is_exempt or probability < self.policy.reject_threshold(submission):
            return Verdict("spam", Action.ACCEPT, *common, subject_tag=tag)
        if settings.reject.action == "quarantine":
            return Verdict("reject", Action.QUARANTINE, *common, subject_tag=tag)
        return Verdict(
            "reject", Action.REFUSE, *common, reply=settings.reject.reply, subject_tag=tag
        )

    def _fitted(self, submission: Submission, verdict: Verdict, score: Score | None) -> Verdict:
        """The verdict as this message's listener needs it."""
        if submission.deletions > MAX_DELETIONS:
            return deferred("forged-headers", _FORGED_REPLY)
        if self.settings.headers.spamassassin or submission.listener == "spamc":
            verdict = with_spamassassin_headers(verdict)
        if submission.wants_report and self.model and score:
            verdict = replace(verdict, report=self._report(self.model, score))
        return verdict

    def _report(self, model: Model, score: Score) -> str:
        from spamd.classify.explanation import strongest_rows  # noqa: PLC0415 - not for `score`

        try:
            with Deadline(self.settings.scan.timeout):
                rows = strongest_rows(model, score, _REPORTED_ROWS)
        except Exception as error:  # the verdict stands without it
            log.error("explaining failed: %s", fault_place(error))
            return ""
        return "".join(
            f"{each.log_odds:+.2f} {each.group} {printable(each.text[:_REPORTED_CHARS])}\n"
            for each in rows
        )

    def _scan(
        self, submission: Submission, on_attempt: Callable[[], None]
    ) -> tuple[Verdict, Score | None]:
        scan = self.settings.scan
        on_attempt()
        try:
            with Deadline(scan.timeout):
                return self._judge(submission, parse_mail(submission.raw, scan.limit_bytes))
        except Exception as error:  # one message's fault must not stop the next
            log.error("reading a message failed: %s", fault_place(error))
            shortfall: Shortfall = "timeout" if isinstance(error, TimeoutError) else "error"
        on_attempt()
        try:
            verdict, score = self._judge(submission, undecoded(submission.raw))
            return replace(verdict, partial=shortfall), score
        except Exception as error:  # the fault is not the message's: memory, or the model
            log.error("scoring failed: %s", fault_place(error))
            return self._fault(submission), None

    def _fault(self, submission: Submission) -> Verdict:
        reason = self._unscored_reason(submission, None)
        if self.settings.scan.on_fault == "tempfail" and not reason:
            return deferred("error", _FAULT_REPLY)
        return unscored(reason or "error")

    def _judge(self, submission: Submission, mail: Mail) -> tuple[Verdict, Score | None]:
        reason = self._unscored_reason(submission, mail)
        score = score_of(self.model, mail) if self.model and not reason else None
        if reason and not _has_gtube(mail):
            verdict = unscored(reason)
        else:
            verdict = self.scored(mail, score.log_odds if score else math.nan, submission)
        return replace(verdict, partial="budget") if mail.is_over_budget else verdict, score

    def _unscored_reason(self, submission: Submission, mail: Mail | None) -> Reason | None:
        """Why the message passes unscored, if it does."""
        return self.policy.exemption(submission, mail) or (None if self.model else "no-model")


def _has_gtube(mail: Mail) -> bool:
    return find(mail.utf8, GTUBE) >= 0


def fault_place(error: Exception) -> str:
    """For the log. The error's own text may quote the mail."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"
