"""Cap what one user's mail can weigh, on a site that has many users."""

from collections import defaultdict
from collections.abc import Collection

from spamd.training.labels.evidence import Evidence
from spamd.training.store.observations import SYSADMIN

MANY_USERS = 5
_ALWAYS_ALLOWED = 10.0
_TIMES_THE_MEAN = 2.0
_SHARE_OF_THE_REST = 0.1

Influence = dict[tuple[str, bool], float]
"""By user and by whether it is spam: the factor on the weights, where it is below 1."""


def influence(evidence: Collection[Evidence]) -> Influence:
    totals: dict[bool, dict[str, float]] = {True: defaultdict(float), False: defaultdict(float)}
    for each in evidence:
        if each.weight and each.seen.user != SYSADMIN:
            totals[each.seen.is_spam][each.seen.user] += each.weight
    if len({each.seen.user for each in evidence} - {SYSADMIN}) < MANY_USERS:
        return {}
    factors = {}
    for is_spam, by_user in totals.items():
        share = max(_TIMES_THE_MEAN / max(len(by_user) - 1, 1), _SHARE_OF_THE_REST)
        site = sum(by_user.values())
        for user, total in by_user.items():
            allowed = max(_ALWAYS_ALLOWED, share * (site - total))
            if total > allowed:
                factors[user, is_spam] = allowed / total
    return factors
