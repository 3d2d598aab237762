"""What is to happen to a message, and the headers that say so."""

import math
from enum import Enum, auto
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from spamd.classify.odds import log_odds_of

OWN_HEADERS = ("X-Spam-Probability", "X-Spam-Verdict")
SPAMASSASSIN_HEADERS = ("X-Spam-Flag", "X-Spam-Status")
TAG_POINTS = 5.0
"""SpamAssassin's threshold."""


VerdictName = Literal["ham", "spam", "reject", "unscored"]
Reason = Literal[
    "no-model",
    "authenticated",
    "local",
    "recipient",
    "network",
    "sender",
    "error",
    "forged-headers",
]
Shortfall = Literal["budget", "timeout", "error"]
PARTLY_READ: dict[Shortfall, str] = {
    "budget": "scored on a simpler reading, since its structure is over the budget for a message",
    "timeout": "scored on a simpler reading, since the usual one took over scan.timeout",
    "error": "scored on a simpler reading, since the usual one failed",
}


class Action(Enum):
    ACCEPT = auto()
    QUARANTINE = auto()
    REFUSE = auto()


class Verdict(Struct, frozen=True, gc=False):
    name: VerdictName
    action: Action
    add_headers: tuple[tuple[str, str], ...]
    remove_headers: tuple[str, ...]
    """Incoming copies of these are forged, or stale."""
    model: str = ""
    log_odds: float = math.nan
    probability: float = math.nan
    points: float = 0.0
    """On SpamAssassin's scale, with one decimal."""
    reason: Reason | None = None
    """Why the message is unscored."""
    reply: str = ""
    """The SMTP reply, if the action is to refuse."""
    report: str = ""
    """What has pushed the score most each way, if that was asked for. It quotes the message."""
    subject_tag: str = ""
    partial: Shortfall | None = None
    """Why the score rests on a simpler reading than the usual one."""

    @property
    def is_spam(self) -> bool:
        return self.name in ("spam", "reject")

    @property
    def summary(self) -> str:
        """For the log and for spamc's report."""
        if self.name == "unscored":
            return f"verdict=unscored reason={self.reason}"
        partial = f" partial={self.partial}" if self.partial else ""
        return f"probability={self.probability:.4f} verdict={self.name} model={self.model}{partial}"


def unscored(reason: Reason) -> Verdict:
    headers = (("X-Spam-Verdict", f"unscored; reason={reason}"),)
    return Verdict("unscored", Action.ACCEPT, headers, OWN_HEADERS, reason=reason)


def deferred(reason: Reason, reply: str) -> Verdict:
    return Verdict("unscored", Action.REFUSE, (), (), reason=reason, reply=reply)


def points_of(score: float, tag: float, *, is_spam: bool) -> float:
    """One for each unit of log-odds. Exim compares them as printed, so rounding never crosses."""
    points = round((TAG_POINTS + score - log_odds_of(tag)) * 10) / 10
    return max(points, TAG_POINTS) if is_spam else min(points, TAG_POINTS - 0.1)


def with_spamassassin_headers(verdict: Verdict) -> Verdict:
    headers = verdict.add_headers
    if verdict.is_spam:
        headers += (("X-Spam-Flag", "YES"),)
    if verdict.name != "unscored":
        status = f"score={verdict.points:.1f} required={TAG_POINTS:.1f}"
        headers += (("X-Spam-Status", f"{'Yes' if verdict.is_spam else 'No'}, {status}"),)
    return replace(verdict, add_headers=headers, remove_headers=OWN_HEADERS + SPAMASSASSIN_HEADERS)
