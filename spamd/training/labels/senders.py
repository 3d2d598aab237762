"""Weigh a label by what the site does with the sender's other mail.

Ham comes from the same senders again and again, and spam seldom does.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from spamd.training.labels.evidence import Evidence

_LEAST_KEPT = 3
_KEPT_FOR_EACH_SPAM = 4
_FAMILIAR_DOUBT = 0.02
_SUSPECT_PROBABILITY = 0.1
_LEAST_KEEPERS = 4
_SUSPECT_SAY = 0.02


def weigh_by_sender(labels: Sequence[Evidence]) -> None:
    ham, spam = (
        Counter(each.seen.sender for each in labels if each.weight and each.seen.is_spam == is_spam)
        for is_spam in (False, True)
    )
    for each in labels:
        if each.basis in ("inbox", "collected"):
            sender = each.seen.sender
            if ham[sender] >= max(_LEAST_KEPT, _KEPT_FOR_EACH_SPAM * spam[sender]):
                each.doubt = _FAMILIAR_DOUBT
            elif (each.seen.probability or 0) > _SUSPECT_PROBABILITY:
                each.say *= _SUSPECT_SAY  # most likely spam that we missed and nobody reported
    _doubt_slips(labels, spam)


def _doubt_slips(labels: Sequence[Evidence], spam: Counter[int]) -> None:
    """One report, on a sender whose other mailings several users have left in their inboxes, is
    most likely a slip. Their copies may all be waiting still, and could not make up for it."""
    lone = {
        each.seen.sender: each
        for each in labels
        if each.basis in ("correction", "sorted")
        and each.seen.is_spam
        and spam[each.seen.sender] == 1
    }
    keepers: dict[int, dict[int, str]] = defaultdict(dict)
    for each in labels:
        if each.seen.sender in lone and each.leaning is False:
            keepers[each.seen.sender][each.seen.mailing] = each.seen.user
    for sender, by_mailing in keepers.items():
        if len(set(by_mailing.values()) - {lone[sender].seen.user}) >= _LEAST_KEEPERS:
            lone[sender].say *= _SUSPECT_SAY
