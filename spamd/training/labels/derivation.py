"""The one place where samples get their labels."""

from itertools import groupby
from typing import get_args

from spamd.config.kinds import DAY
from spamd.config.training import Training
from spamd.mailboxes.exclusions import Exclusions
from spamd.training.labels.evidence import Basis, Evidence, weigh
from spamd.training.labels.filing import rescued
from spamd.training.labels.influence import limit_influence
from spamd.training.labels.senders import weigh_by_sender
from spamd.training.labels.votes import settle_conflicts
from spamd.training.store.session import Store

_RANKS = {basis: -rank for rank, basis in enumerate(get_args(Basis))}


def derive_labels(store: Store, training: Training) -> list[Evidence]:
    """The deciding evidence for each sample, in order of id."""
    observations = list(store.observations)
    now, grace = store.now, training.grace_days * DAY
    rescues = rescued(observations)
    evidence = [
        weigh(seen, now, grace, is_rescued=(seen.sample, seen.user) in rescues)
        for seen in observations
    ]
    _discard_excluded(evidence, store, training)
    limit_influence(evidence)
    settle_conflicts(evidence)
    labels = [max(own, key=_rank) for _, own in groupby(evidence, lambda each: each.seen.sample)]
    weigh_by_sender(labels)
    return labels


def _discard_excluded(evidence: list[Evidence], store: Store, training: Training) -> None:
    if not training.exclude:
        return
    excluded = Exclusions(training.exclude)
    folders = {folder.id for folder in store.folders.all() if excluded.cover(folder.origin)}
    for each in evidence:
        seen = each.seen
        if seen.role != "given" and (seen.folder in folders or excluded.cover_user(seen.user)):
            each.discard()


def _rank(each: Evidence) -> tuple[int, float, float]:
    return _RANKS[each.basis], each.weight, each.seen.since
