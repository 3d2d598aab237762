"""Tell mail that lies in an inbox because it is wanted from spam that nobody bothered to report."""

from collections import Counter
from collections.abc import Sequence

from spamd.training.labels.evidence import Evidence

_LEAST_KEPT = 3
_KEPT_FOR_EACH_SPAM = 4
_FAMILIAR_DOUBT = 0.02
_SUSPECT_PROBABILITY = 0.05
_SUSPECT_SAY = 0.02


def weigh_strangers(labels: Sequence[Evidence]) -> None:
    """Ham comes from the same senders again and again, and spam seldom does. A stranger's mail
    that we already suspected is most likely our own mistake, so it must teach next to nothing."""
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
                each.say *= _SUSPECT_SAY
