"""Find the flagged mail that was rescued from Junk before any run saw it there."""

from collections import defaultdict
from collections.abc import Iterable

from spamd.training.store.observations import Observation

_NEIGHBOURS = 10
_LEAST_FILED = 5
_SHARE_FILED = 0.9


def rescued(observations: Iterable[Observation]) -> set[tuple[bytes, str]]:
    """Sample and user, for flagged mail in the inbox of a mailbox that files our verdicts."""
    flagged = defaultdict(list)
    for seen in observations:
        if seen.verdict == "spam" and seen.was_filed is not None:
            flagged[seen.user].append(seen)
    found = set()
    for user, mail in flagged.items():
        mail.sort(key=lambda seen: seen.arrived)
        for n, seen in enumerate(mail):
            if not (seen.is_spam or seen.was_moved):
                before, after = mail[max(n - _NEIGHBOURS, 0) : n], mail[n + 1 : n + 1 + _NEIGHBOURS]
                if _had_a_rule(seen, before, after):
                    found.add((seen.sample, user))
    return found


def _had_a_rule(seen: Observation, before: list[Observation], after: list[Observation]) -> bool:
    """Judged by the mail around it, since a rule can be added, removed or broken at any time."""
    others = before + after
    if sum(bool(other.was_filed) for other in others) < max(
        _LEAST_FILED, _SHARE_FILED * len(others)
    ):
        return False
    if any(other.is_spam and not other.was_filed for other in others):
        return False  # this user had to move flagged mail to Junk by hand
    if after:
        return any(other.was_filed for other in after)
    # The latest may be the first that a broken rule let through. A second one would show that.
    return bool(before[-1].was_filed) and not seen.is_unread
