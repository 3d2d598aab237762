"""Cap what one user's mail can weigh, on a site that has many users."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from spamd.training.labels.evidence import DELIBERATE, Evidence
from spamd.training.store.observations import SYSADMIN

MANY_USERS = 5
_ALWAYS_ALLOWED = 10.0
_TIMES_THE_MEAN = 2.0
_SHARE_OF_THE_REST = 0.1

_LEAST_DISPUTED_SENDERS = 10
_DISPUTED_SHARE = 0.25
_SAY_AT_ODDS = 0.02


def limit_influence(evidence: Sequence[Evidence]) -> None:
    """Lower the `say` of each piece of evidence as its user's share calls for."""
    counted = [each for each in evidence if each.weight and each.seen.user != SYSADMIN]
    if len({each.seen.user for each in counted}) < MANY_USERS:
        return
    # Rescues are so few that, counted with all other ham, they would never reach a cap.
    kinds: dict[tuple[bool, bool], list[Evidence]] = defaultdict(list)
    for each in counted:
        kinds[each.seen.is_spam, not each.seen.is_spam and each.basis == "correction"].append(each)
    for kind in kinds.values():
        _cap(kind)
    at_odds = _at_odds(counted)
    for each in counted if at_odds else ():
        if each.seen.is_spam and each.seen.user in at_odds:
            each.say, each.is_at_odds = min(each.say, _SAY_AT_ODDS), True


def _cap(kind: Sequence[Evidence]) -> None:
    totals: dict[str, float] = defaultdict(float)
    for each in kind:
        totals[each.seen.user] += each.weight
    share = max(_TIMES_THE_MEAN / max(len(totals) - 1, 1), _SHARE_OF_THE_REST)
    site = sum(totals.values())
    says = {user: max(_ALWAYS_ALLOWED, share * (site - own)) / own for user, own in totals.items()}
    for each in kind:
        each.say = min(says[each.seen.user], 1)


def _at_odds(evidence: Sequence[Evidence]) -> set[str]:
    """Those who report, as a habit, senders that others keep and nobody else reports.

    A cap is not enough for them: while others' copies of a new kind of ham wait out the grace
    period, their reports are all that is known of it.
    """
    reports = [each.seen for each in evidence if each.seen.is_spam and each.basis in DELIBERATE]
    reporters: dict[int, set[str]] = defaultdict(set)
    for seen in reports:
        reporters[seen.sender].add(seen.user)
    kept = {
        seen.sender
        for seen in (each.seen for each in evidence)
        if not seen.is_spam
        and len(who := reporters.get(seen.sender, ())) == 1
        and seen.user not in who
    }
    disputed = [seen for seen in reports if seen.sender in kept]
    senders = Counter(user for user, _ in {(seen.user, seen.sender) for seen in disputed})
    totals = Counter(seen.user for seen in reports)
    return {
        user
        for user, count in Counter(seen.user for seen in disputed).items()
        if senders[user] >= _LEAST_DISPUTED_SENDERS and count >= _DISPUTED_SHARE * totals[user]
    }
