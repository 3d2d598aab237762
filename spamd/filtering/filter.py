"""From a batch of messages to their verdicts."""

import logging
import math
import traceback
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from spamd.classify.model import Model
from spamd.classify.odds import probability_of
from spamd.classify.scoring import log_odds
from spamd.config.settings import Settings
from spamd.filtering.deadline import deadline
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
from spamd.mail.message import Mail, parse_mails
from spamd.mail.printable import printable
from spamd.mail.salvage import undecoded

log = logging.getLogger(__name__)

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_GTUBE_LOG_ODDS = 100.0
_FAULT_REPLY = "451 4.7.1 The message could not be checked; try again later"
_REPORTED_PARTS = 5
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
        self, batch: Sequence[Submission], on_attempt: Callable[[], None] = lambda: None
    ) -> list[Verdict]:
        """A verdict for each message in one of `batches`, whatever goes wrong.

        `on_attempt` is called before each attempt to score, which may take `scan.timeout`.
        """
        scanned = zip(batch, self._scan(batch, on_attempt), strict=True)
        return [self._fitted(each, *found) for each, found in scanned]

    def read(self, raw: bytes) -> tuple[Verdict, Mail | None]:
        """For explaining: the verdict on a file, and the reading that it rests on."""
        return self._scan([Submission(raw, Envelope())], lambda: None)[0]

    def scored(self, mail: Mail, score: float, submission: Submission = _NO_ENVELOPE) -> Verdict:
        if GTUBE in mail.text:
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

    def _fitted(self, submission: Submission, verdict: Verdict, mail: Mail | None) -> Verdict:
        """The verdict as this message's listener needs it."""
        if submission.deletions > MAX_DELETIONS:
            return deferred("forged-headers", _FORGED_REPLY)
        if self.settings.headers.spamassassin or submission.listener == "spamc":
            verdict = with_spamassassin_headers(verdict)
        if submission.wants_report and self.model and mail and verdict.name != "unscored":
            verdict = replace(verdict, report=self._report(self.model, mail))
        return verdict

    def _report(self, model: Model, mail: Mail) -> str:
        from spamd.classify.explanation import explain  # noqa: PLC0415 - `score` has no need of it

        try:
            with deadline(self.settings.scan.timeout):
                explanation = explain(model, mail)
        except Exception as error:  # the verdict stands without it
            log.error("explaining failed: %s", fault_place(error))
            return ""
        return "".join(
            f"{each.log_odds:+.2f} {each.group} {printable(each.text[:_REPORTED_CHARS])}\n"
            for each in explanation.strongest(_REPORTED_PARTS)
        )

    def _scan(
        self, batch: Sequence[Submission], on_attempt: Callable[[], None]
    ) -> list[tuple[Verdict, Mail | None]]:
        scan = self.settings.scan
        on_attempt()
        try:
            with deadline(scan.timeout):
                mails = parse_mails([each.raw for each in batch], scan.limit_bytes)
                return list(zip(self._judge(batch, mails), mails, strict=True))
        except Exception as error:  # one message's fault must not stop the next
            if len(batch) > 1:
                return [self._scan([each], on_attempt)[0] for each in batch]
            log.error("reading a message failed: %s", fault_place(error))
            shortfall: Shortfall = "timeout" if isinstance(error, TimeoutError) else "error"
        on_attempt()
        try:
            mail = undecoded(batch[0].raw)
            return [(replace(self._judge(batch, [mail])[0], partial=shortfall), mail)]
        except Exception as error:  # the fault is not the message's: memory, or the model
            log.error("scoring failed: %s", fault_place(error))
            return [(self._fault(batch[0]), None)]

    def _fault(self, submission: Submission) -> Verdict:
        excuse = self._excuse(submission, None)
        if self.settings.scan.on_fault == "tempfail" and not excuse:
            return deferred("error", _FAULT_REPLY)
        return unscored(excuse or "error")

    def _judge(self, batch: Sequence[Submission], mails: list[Mail]) -> list[Verdict]:
        excuses = list(map(self._excuse, batch, mails))
        wanted = [mail for mail, excuse in zip(mails, excuses, strict=True) if not excuse]
        scores = iter(log_odds(self.model, wanted) if self.model and wanted else ())
        verdicts = [
            unscored(excuse)
            if excuse and GTUBE not in mail.text
            else self.scored(mail, math.nan if excuse else next(scores), submission)
            for submission, mail, excuse in zip(batch, mails, excuses, strict=True)
        ]
        return [
            replace(verdict, partial="budget") if mail.budget.is_spent else verdict
            for verdict, mail in zip(verdicts, mails, strict=True)
        ]

    def _excuse(self, submission: Submission, mail: Mail | None) -> Reason | None:
        """Why the message passes unscored, if it does."""
        return self.policy.exemption(submission, mail) or (None if self.model else "no-model")


def fault_place(error: Exception) -> str:
    """For the log. The error's own text may quote the mail."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"
