"""The one place where samples get their labels. It looks at one sender's mail at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from spamd.mailboxes.marks import IN_INBOX
from spamd.training.events import Event
from spamd.training.labels.stances import DELIBERATE, Basis, Stance, stance_of

_WORTH: dict[Basis, tuple[float, float]] = {
    "given": (1, 0.05),
    "act": (1, 0.03),
    "sorted": (0.5, 0.05),
    "kept": (0.5, 0.2),
    "filed": (0.5, 0.05),
    "collected": (0.5, 0.2),
    "waiting": (0, 0),
    "unused": (0, 0),
}
"""The weight, and the chance that the label is wrong."""
_FROM_KNOWN_SENDER = (0.5, 0.02)
_SUSPECT = (0.01, 0.2)
"""For a stranger's mail that looks a little like spam. Most likely it is, and nobody said so."""
_SUSPECT_PROBABILITY = 0.1
_MAILINGS_TO_BE_KNOWN = 3
_ISSUES_COMPARED = 5
_RANKS = {basis: -rank for rank, basis in enumerate(get_args(Basis))}

AT_ODDS = "they report many senders that others keep, and nobody else reports this one"


class History(Struct, frozen=True, gc=False):
    sample: bytes
    mailing: int
    rescored: float | None
    """The probability that the model gave it when its grace period ended."""
    events: list[Event]


class Site(Struct, frozen=True):
    """All that the rules need to know, besides the sender's mail."""

    now: float
    grace: float
    tag: float
    is_excluded: Callable[[Event], bool]
    is_like: Callable[[bytes, list[bytes]], bool]
    """Whether a sample shares passages with some others, as the issues of a newsletter do."""
    at_odds: Set[str]
    marking_clients: Set[str]


class Label(Struct, frozen=True, gc=False):
    sample: bytes
    mailing: int
    is_spam: bool
    basis: Basis
    weight: float
    """0 for what is not learnt."""
    doubt: float
    reason: str
    """Why it is unused."""
    user: str
    folder: int
    since: float
    """When it was first seen, or last acted on."""
    arrived: float
    act: int
    """The id of the event in which somebody acted. 0 if none did, or before we came."""
    is_independent: bool
    """Whether it owes nothing to a verdict of ours."""
    needs_rescoring: bool


class Act(Struct, frozen=True, gc=False):
    sample: bytes
    user: str
    time: float
    is_spam: bool
    how: str
    set_aside: str
    """Why it does not count. Empty if it does."""
    is_disputed: bool
    """Whether it reports a sender that others keep, and that nobody else reports."""


def label_sender(histories: Sequence[History], site: Site) -> tuple[list[Label], list[Act]]:
    stances = {each.sample: list(_stances(each, site)) for each in histories}
    mailings: dict[int, list[Stance]] = defaultdict(list)
    for each in histories:
        mailings[each.mailing] += stances[each.sample]
    sender = _Sender(mailings)
    for report in sender.reports:
        if report.event.user in site.at_odds and len(sender.reporters) == 1:
            report.set_aside(AT_ODDS)
        elif sender.is_wanted(report, site):
            report.set_aside("it is a newsletter that colleagues read and keep")
    for members in mailings.values():
        for filed in members:
            if filed.is_spam and not filed.act and sender.outweighs_filter(filed):
                filed.set_aside("a filter filed it, and users want this sender's mail")
        _settle(members)
    labels = [_label(each, stances[each.sample], sender) for each in histories]
    acted = (each for members in mailings.values() for each in members if each.act)
    return _sharing_weight(list(filter(None, labels))), [_act(each, sender) for each in acted]


def _stances(history: History, site: Site) -> Iterator[Stance]:
    by_user = defaultdict(list)
    for event in _with_reporters_known(history.events):
        by_user[event.user].append(event)
    for user, events in by_user.items():
        has_marking_client = user in site.marking_clients
        stance = stance_of(events, site.now, site.grace, has_marking_client=has_marking_client)
        if not stance:
            continue
        if stance.basis != "given" and site.is_excluded(replace(events[0], folder=stance.folder)):
            stance.set_aside("it is in training.exclude")
            stance.act = ""
        elif stance.basis in ("kept", "collected") and (history.rescored or 0) >= site.tag:
            stance.set_aside("it is like spam that has been reported since")
        yield stance


def _with_reporters_known(events: list[Event]) -> list[Event]:
    """Who dragged a message to the shared folder is only a guess, until somebody takes it back."""
    drag = next((each for each in reversed(events) if each.kind == "dragged"), None)
    if not drag:
        return events
    takers = (each.user for each in events if each.id > drag.id and each.marks & IN_INBOX)
    is_taken = any(each.kind == "left-dragged" and each.id > drag.id for each in events)
    user = next(takers, drag.user) if is_taken else drag.user
    return [replace(each, user=user) if "dragged" in each.kind else each for each in events]


class _Sender:
    """What the site's users have done with this sender's mail."""

    def __init__(self, mailings: dict[int, list[Stance]]) -> None:
        self.reports: list[Stance] = []
        self._kept: list[Stance] = []  # of the mailings that nobody has reported
        kept_since = []
        for members in mailings.values():
            against = [each for each in members if each.act and each.is_spam]
            self.reports += [each for each in against if each.basis != "given"]
            kept = [e for e in members if not e.is_spam and e.basis not in ("waiting", "unused")]
            self._kept += [each for each in kept if each.act or not against]
            kept_since += [min(each.counts_from for each in kept)] if kept and not against else []
        self.reporters = {each.event.user for each in self.reports}
        self._rescuers = {each.event.user for each in self._kept if each.basis == "act"}
        self._kept.sort(key=lambda each: each.copy.arrived)
        self._known_from = sorted(kept_since)[_MAILINGS_TO_BE_KNOWN - 1 :][:1]

    def is_known(self, stance: Stance) -> bool:
        """By the time that this message came. So a wave of spam cannot vouch for itself."""
        return bool(self._known_from) and self._known_from[0] <= stance.copy.time

    def is_wanted(self, report: Stance, site: Site) -> bool:
        """Whether the report is a matter of taste, and not about a forgery of this sender."""
        issues = [
            each
            for each in self._kept
            if each.event.user not in self.reporters
            and (each.basis == "act" or (each.is_read and each.counts_from <= report.event.time))
            and _may_share_origin(each, report)
        ]
        readers = {each.event.user for each in issues}
        if len(readers) + len(readers & self._rescuers) <= len(self.reporters):
            return False
        samples = dict.fromkeys(each.event.sample for each in issues)
        samples.pop(report.event.sample, None)
        latest = list(samples)[-_ISSUES_COMPARED:]
        return bool(latest) and site.is_like(report.event.sample, latest)

    def is_disputed(self, report: Stance) -> bool:
        return (
            len(self.reporters) == 1
            and self.is_known(report)
            and any(
                each.event.user != report.event.user and _may_share_origin(each, report)
                for each in self._kept
            )
        )

    def outweighs_filter(self, filed: Stance) -> bool:
        is_foreign = filed.event.verdict == "foreign-spam"
        return len(self._rescuers) > len(self.reporters) or (is_foreign and self.is_known(filed))


def _may_share_origin(one: Stance, other: Stance) -> bool:
    origins = {one.copy.origin, other.copy.origin}
    return len(origins) == 1 or 0 in origins


def _settle(mailing: list[Stance]) -> None:
    """Once somebody has acted on a mailing, only acts decide it."""
    acts = sorted((e for e in mailing if e.basis in DELIBERATE), key=lambda each: each.event.id)
    if not acts:
        return
    if given := [each for each in acts if each.basis == "given"]:
        is_spam = given[-1].is_spam
        reason = f"the sysadmin has given that mailing as {'spam' if is_spam else 'ham'}"
    else:
        votes = list({each.event.user: each.is_spam for each in acts}.values())
        is_spam = votes.count(True) > votes.count(False)
        reason = (
            "more users have reported that mailing than rescued it"
            if is_spam
            else "as many users have rescued that mailing as reported it"
        )
    for each in mailing:
        if each.is_spam != is_spam and each.basis not in ("given", "unused"):
            each.set_aside(reason)


def _label(history: History, stances: list[Stance], sender: _Sender) -> Label | None:
    if not stances:
        return None
    best = max(stances, key=lambda each: (_RANKS[each.basis], bool(each.act), each.event.id))
    event, copy, worth = best.event, best.copy, _WORTH[best.basis]
    is_kept = best.basis in ("kept", "collected")
    probability = copy.probability if history.rescored is None else history.rescored
    if is_kept and sender.is_known(best):
        worth = _FROM_KNOWN_SENDER
    elif is_kept and (probability or 0) > _SUSPECT_PROBABILITY:
        worth = _SUSPECT
    return Label(
        sample=history.sample,
        mailing=history.mailing,
        is_spam=best.is_spam,
        basis=best.basis,
        weight=worth[0],
        doubt=worth[1],
        reason=best.reason,
        user=event.user,
        folder=best.folder,
        since=event.time,
        arrived=copy.arrived,
        act=event.id if best.basis in DELIBERATE and not event.is_founding else 0,
        is_independent=best.basis in DELIBERATE
        or (best.basis == "kept" and copy.verdict == "none"),
        needs_rescoring=is_kept and history.rescored is None and not copy.is_founding,
    )


def _sharing_weight(labels: list[Label]) -> list[Label]:
    """A mailing that nobody has acted on is one piece of evidence, however many copies it has."""
    copies = Counter(
        each.mailing for each in labels if each.weight and each.basis not in DELIBERATE
    )
    return [
        replace(each, weight=each.weight / copies[each.mailing])
        if each.basis not in DELIBERATE and copies[each.mailing] > 1
        else each
        for each in labels
    ]


def _act(stance: Stance, sender: _Sender) -> Act:
    event = stance.event
    return Act(
        sample=event.sample,
        user=event.user,
        time=event.time,
        is_spam=stance.is_spam,
        how=stance.act,
        set_aside=stance.reason,
        is_disputed=stance.is_spam and stance.basis != "given" and sender.is_disputed(stance),
    )
