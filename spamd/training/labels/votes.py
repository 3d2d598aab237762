"""Settle a mailing that some take for spam and others for ham."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from spamd.training.labels.evidence import DELIBERATE, Basis, Evidence

_VOTES: dict[Basis, float] = {"correction": 30, "sorted": 30, "inbox": 10, "collected": 3}
"""Many users leave spam where it is, so it takes four of them to outvote one who acted. Our own
verdict has no vote."""


def settle_conflicts(evidence: Sequence[Evidence]) -> None:
    """Discard the evidence on the losing side of each mailing on which somebody has acted."""
    acted = {each.seen.mailing for each in evidence if each.basis in DELIBERATE}
    mailings = defaultdict(list)
    for each in evidence:
        if each.seen.mailing in acted and each.basis != "unused":
            mailings[each.seen.mailing].append(each)
    for members in mailings.values():
        if len(members) > 1:
            is_spam = _outcome(members)
            for each in members:
                if each.leaning != is_spam and each.basis != "given":
                    each.discard()


def _outcome(members: Iterable[Evidence]) -> bool:
    ranked = sorted(members, key=_rank)
    if ranked[-1].basis != "given":
        lead = 0.0
        for last_word in {each.seen.user: each for each in ranked}.values():
            vote = _VOTES.get(last_word.basis, 0) * last_word.say
            lead += vote if last_word.seen.is_spam else -vote
        if lead:
            return lead > 0
    return bool(ranked[-1].seen.is_spam)


def _rank(each: Evidence) -> tuple[bool, bool, float, float, bool]:
    """The sysadmin is above a user, an act above mail that just lies, and later above earlier."""
    acted = each.basis in DELIBERATE
    return each.basis == "given", acted, each.seen.since * acted, each.weight, each.seen.is_spam
