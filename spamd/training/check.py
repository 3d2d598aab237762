"""Judge a trial fit on held-out samples, against the trial of the model that is published.

The published model itself has learnt those samples, so it would win any comparison. Only samples
that both trials scored, under the same label, are compared: new mail can never count against one.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from spamd.classify.measures import one_minus_auc
from spamd.training.intake.copies import MAILINGS
from spamd.training.labels.rules import Label

_HELD_OUT_SHARE = 0.2
_HELD_OUT_COUNT = 4000
_MOST_IN_A_TRIAL = 10_000  # of each class
_LEAST_TO_RANK = 20
_MOST_MISRANKED = 0.35
_LEAST_RELABELLED = 5
# How much the share of errors at the threshold, and the mean probability of error, may rise.
_MARGINS = {"ham": (0.02, 0.12), "spam": (0.15, 0.2), "any ham": (0.1, 0.25)}

Baseline = Mapping[bytes, tuple[bool, float]]
Probabilities = Mapping[bytes, float]


def held_out(learnt: Sequence[Label]) -> list[Label]:
    """Whole mailings, by a hash: the same ones in every run, and none with a twin in the trial.

    Collected mail holds too much unreported spam to be a yardstick.
    """
    limit = MAILINGS * min(_HELD_OUT_SHARE, _HELD_OUT_COUNT / len(learnt))
    held: list[Label] = []
    remaining = set()
    for each in learnt:
        if each.mailing < limit and each.basis != "collected":
            held.append(each)
        else:
            remaining.add(each.is_spam)
    return held if len(remaining) == 2 else []  # a fit takes both spam and ham


def beyond_the_trial(rest: Sequence[Label]) -> Iterator[bytes]:
    """What a large site's trial does without as well, to save time. The hash chooses it, too."""
    for is_spam in (True, False):
        own = [each for each in rest if each.is_spam == is_spam]
        own.sort(key=lambda each: -each.mailing)
        yield from (each.sample for each in own[_MOST_IN_A_TRIAL:])


def objection(
    held: Sequence[Label], trial: Probabilities, baseline: Baseline, tag: float
) -> str | None:
    """Why the candidate is clearly worse, if it is."""
    held = [each for each in held if each.sample in trial]
    groups = {
        "ham": [each for each in held if each.is_independent and not each.is_spam],
        "spam": [each for each in held if each.is_independent and each.is_spam],
        "any ham": [each for each in held if not each.is_spam],
    }
    reasons = (
        _mass_relabelling(held, baseline),
        *(_regression(name, group, trial, baseline, tag) for name, group in groups.items()),
        _no_skill(held, trial),
    )
    return next(filter(None, reasons), None)


def _mass_relabelling(held: Sequence[Label], baseline: Baseline) -> str | None:
    """A fit to swapped labels agrees with them perfectly, so only their number gives it away."""
    for was_spam, old, new in ((False, "ham", "spam"), (True, "spam", "ham")):
        labels = [
            each.is_spam
            for each in held
            if each.sample in baseline and baseline[each.sample][0] == was_spam
        ]
        changed = labels.count(not was_spam)
        if changed >= _LEAST_RELABELLED and 2 * changed > len(labels):
            return f"{changed:,} of {len(labels):,} held-out {old} are now labelled as {new}"
    return None


def _regression(
    name: str, group: Sequence[Label], trial: Probabilities, baseline: Baseline, tag: float
) -> str | None:
    is_spam = name == "spam"
    pairs = [
        (baseline[sample][1], trial[sample])
        for sample in (each.sample for each in group)
        if sample in baseline and baseline[sample][0] == is_spam
    ]
    if not pairs:
        return None
    before, after = np.array(pairs).T
    error_margin, probability_margin = _MARGINS[name]
    mail = f"{len(pairs):,} held-out {'spam' if is_spam else 'ham'}"
    wrong_before, wrong = ((each >= tag) != is_spam for each in (before, after))
    if _is_rise(wrong.astype(float) - wrong_before, error_margin):
        verb = "misses" if is_spam else "flags"
        return f"it {verb} {wrong.sum():,} of {mail}, against {wrong_before.sum():,} before"
    if _is_rise(before - after if is_spam else after - before, probability_margin):
        return f"the mean probability of {mail} goes from {before.mean():.2f} to {after.mean():.2f}"
    return None


def _is_rise(changes: NDArray[np.float64], margin: float) -> bool:
    """Above the margin, and by two standard deviations more than chance would give."""
    return bool(changes.mean() > margin and changes.sum() > 2 * np.linalg.norm(changes))


def _no_skill(held: Sequence[Label], trial: Probabilities) -> str | None:
    spam, ham = (
        np.array([trial[each.sample] for each in held if each.is_spam == is_spam])
        for is_spam in (True, False)
    )
    if min(len(spam), len(ham)) < _LEAST_TO_RANK:
        return None
    misranked = one_minus_auc(spam, ham)
    if misranked <= _MOST_MISRANKED:
        return None
    return f"it cannot tell held-out spam from ham: it ranks {misranked:.0%} of the pairs wrongly"
