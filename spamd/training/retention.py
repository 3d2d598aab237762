"""Which samples have to go: the old, and those over the cap."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

from spamd.config.kinds import DAY
from spamd.config.training import Training
from spamd.training.labels.rules import Label
from spamd.training.labels.stances import DELIBERATE

Renewals = Mapping[bytes, float]
"""When each sample was kept past its time, for being spam that we reject."""
_MANY_USERS = 5
UNSEEN_DAYS = 30
"""After so long, a folder that is out of reach is taken to be deleted."""


def expiring(
    labels: Sequence[Label],
    renewed: Renewals,
    in_folders: Set[bytes],
    training: Training,
    now: float,
) -> list[Label]:
    floor = max(training.keep_newest, training.min_samples)
    oldest = now - training.max_age_days * DAY

    def is_old(each: Label) -> bool:
        return max(each.since, renewed.get(each.sample, 0)) < oldest

    def may_outlast(each: Label) -> bool:
        """Ham is somebody's private mail, so we keep it no longer than they do."""
        return bool(each.weight) and (
            each.is_spam or each.basis == "given" or each.sample in in_folders
        )

    going = [each for each in labels if is_old(each) and not may_outlast(each)]
    lasting = [each for each in labels if each.weight and (not is_old(each) or may_outlast(each))]
    staying = []
    for is_spam in (True, False):
        own = [each for each in lasting if each.is_spam == is_spam]
        if any(map(is_old, own)):
            own.sort(key=lambda each: (not is_old(each), _recency(each)), reverse=True)
            going += filter(is_old, own[floor:])
            own[floor:] = [each for each in own[floor:] if not is_old(each)]
        staying += own
    going += over_the_cap(staying, renewed, training.max_samples)

    # The oldest of those that wait are kept, or on a busy site none would ever be old enough.
    room = training.max_samples // 2
    waiting = [each for each in labels if each.basis == "waiting" and not is_old(each)]
    unused = [each for each in labels if each.basis == "unused" and not is_old(each)]
    going += (
        sorted(waiting, key=_recency)[room:]
        + sorted(unused, key=_recency, reverse=True)[room // 2 :]
    )
    return going


def is_mass_expiry(going: Sequence[Label], labels: Sequence[Label], now: float) -> bool:
    """Such as that of a first run's samples, which all reach their age on one day."""
    return 4 * len(going) > len(labels) and all(each.since < now - DAY for each in going)


def over_the_cap(learnt: Sequence[Label], renewed: Renewals, cap: int) -> list[Label]:
    """Spam and ham have an equal claim to the room. So, within each, do the few samples that
    somebody acted on or that were renewed, and the many that just lay somewhere."""
    if len(learnt) <= cap:
        return []
    classes: dict[bool, dict[tuple[bool, bool], list[Label]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for each in learnt:
        kind = each.basis in DELIBERATE, each.sample in renewed
        classes[each.is_spam][kind].append(each)
    going = []
    sizes = [sum(map(len, groups.values())) for groups in classes.values()]
    for groups, room in zip(classes.values(), _shares(sizes, cap), strict=True):
        shares = _shares([len(group) for group in groups.values()], room)
        for group, share in zip(groups.values(), shares, strict=True):
            going += _by_claim(group, share)[share:]
    return going


def _shares(sizes: Sequence[int], room: int) -> list[int]:
    """Equal ones, but what a small group cannot use goes to the others."""
    shares = [0] * len(sizes)
    for done, n in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[n] = min(sizes[n], room // (len(sizes) - done))
        room -= shares[n]
    return shares


def _by_claim(group: Iterable[Label], room: int) -> list[Label]:
    """The newest first. Among many users, one who floods a folder pushes out only their own."""
    newest = sorted(group, key=_recency, reverse=True)
    if len({each.user for each in newest}) < _MANY_USERS:
        return newest
    counts: Counter[str] = Counter()

    def is_excess(each: Label) -> bool:
        counts[each.user] += 1
        return counts[each.user] > room // 2

    return sorted(newest, key=is_excess)


def _recency(each: Label) -> tuple[float, float]:
    """A correction is as new as the act, and any other mail as its arrival."""
    return each.since if each.act else each.arrived, each.arrived
