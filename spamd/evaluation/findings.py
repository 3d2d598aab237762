"""All that `spamd evaluate` reports, from the scores of a replay."""

import math
from itertools import pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify.measures import (
    Scores,
    most_errors_within,
    probabilities_of,
)
from spamd.classify.odds import probability_of
from spamd.config.settings import LOWEST_REJECT, Thresholds
from spamd.evaluation.history import History
from spamd.mail.charsets import decode_words

_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999)
_COST_OF_FLAGGED_HAM = 10
"""In spam that reaches an inbox."""
_LEAST_HAM_FOR_A_TAG = 300
_CLEAR_SAVING = 2 * _COST_OF_FLAGGED_HAM
"""A difference of one or two ham may be chance."""
_BINS = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)
_MAX_MISTAKES = 10
_SHOWN_CHARS = 100


class Outcome(Struct):
    """Of flagging mail at one threshold."""

    threshold: float
    ham_lost: int
    spam_caught: int
    accuracy: float
    precision: float | None
    recall: float
    f1: float


class Bin(Struct):
    """Both shares are at even prior odds, as the probabilities are."""

    low: float
    high: float
    spam: int
    ham: int
    mean_probability: float
    spam_share: float


class Advice(Struct):
    tolerance: float
    reject: float | None
    reason: str


class TagAdvice(Struct):
    tag: float | None
    reason: str


class Mistake(Struct):
    label: str
    probability: float
    sender: str
    subject: str
    command: str


class Stage(Struct):
    """A point of the learning curve."""

    learnt: int
    one_minus_auc: float


class Candidate(Struct):
    name: str
    one_minus_auc: float
    """In the validation period."""


class Findings(Struct, kw_only=True):
    classifier: str
    warm_up: int
    every: int
    first_scored: int
    """Counted from 1."""
    spam: int
    ham: int
    one_minus_auc: float
    interval: tuple[float, float]
    log_loss: float
    at_tag: Outcome
    thresholds: list[Outcome]
    calibration: list[Bin]
    advice: Advice
    tag_advice: TagAdvice
    mistakes: list[Mistake]
    candidates: list[Candidate] = []
    """The winner first."""
    learning_curve: list[Stage] = []


def outcome(spam: Scores, ham: Scores, threshold: float) -> Outcome:
    caught, lost = (int((probabilities_of(each) >= threshold).sum()) for each in (spam, ham))
    return Outcome(
        threshold,
        lost,
        caught,
        accuracy=(caught + len(ham) - lost) / (len(spam) + len(ham)),
        precision=caught / (caught + lost) if caught + lost else None,
        recall=caught / len(spam),
        f1=2 * caught / (len(spam) + caught + lost),
    )


def outcomes(spam: Scores, ham: Scores, own: Thresholds, advised: float | None) -> list[Outcome]:
    wanted = {*_THRESHOLDS, own.tag, own.reject, advised}
    return [outcome(spam, ham, each) for each in sorted(w for w in wanted if w is not None)]


def calibration_bins(spam: Scores, ham: Scores) -> list[Bin]:
    classes = probabilities_of(spam), probabilities_of(ham)
    bins = []
    for low, high in pairwise(_BINS):
        spams, hams = (each[(each >= low) & ((each < high) | (high == 1))] for each in classes)
        if weight := len(spams) / len(spam) + len(hams) / len(ham):
            mean = float(spams.sum() / len(spam) + hams.sum() / len(ham)) / weight
            bins.append(
                Bin(low, high, len(spams), len(hams), mean, len(spams) / len(spam) / weight)
            )
    return bins


def advice(spam: Scores, ham: Scores, tolerance: float, tag: float) -> Advice:
    """The lowest round threshold that, with 95% confidence, refuses no more ham than that."""
    allowed = most_errors_within(tolerance, len(ham))
    if allowed is None:
        needed = math.ceil(math.log(0.05) / math.log1p(-tolerance))
        return Advice(tolerance, None, _too_little_ham(needed, len(ham)))
    highest = probability_of(float(np.sort(ham)[-1 - allowed]))
    steps = (round(1 - digit / 10**n, n) for n in range(1, 13) for digit in range(9, 0, -1))
    lowest = max(tag, LOWEST_REJECT)
    reject = lowest if lowest > highest else next((each for each in steps if each > highest), None)
    found = outcome(spam, ham, reject) if reject else None
    if not (found and found.spam_caught):
        return Advice(tolerance, None, "too much ham scores as high as any spam")
    reason = f"it would have refused {found.ham_lost:,} ham and {found.recall:.1%} of the spam"
    return Advice(tolerance, reject, reason)


def tag_advice(spam: Scores, ham: Scores, own: Thresholds) -> TagAdvice:
    """The round threshold whose errors cost least, unless the site's own is about as good."""
    if len(ham) < _LEAST_HAM_FOR_A_TAG:
        return TagAdvice(None, _too_little_ham(_LEAST_HAM_FOR_A_TAG, len(ham)))

    def cost(found: Outcome) -> int:
        return _COST_OF_FLAGGED_HAM * found.ham_lost + len(spam) - found.spam_caught

    highest = min(own.for_rejecting().values(), default=1)
    present = outcome(spam, ham, own.tag)
    choices = [outcome(spam, ham, each) for each in reversed(_THRESHOLDS) if each <= highest]
    best = min(choices, key=cost)
    if cost(present) - cost(best) <= _CLEAR_SAVING:
        best = present
    reason = f"it would have flagged {best.ham_lost:,} ham and {best.recall:.1%} of the spam"
    return TagAdvice(best.threshold, reason)


def _too_little_ham(needed: int, scored: int) -> str:
    return f"there is too little ham to know: it takes {needed:,}, and {scored:,} were scored"


def mistakes(
    history: History, first: int, scores: Scores, is_spam: NDArray[np.bool_], command: str
) -> list[Mistake]:
    """The most confident of each class. `scores` are those of the cases from `first` on."""
    wrongness = np.where(is_spam, -scores, scores)
    found = []
    for label, members in (("ham", ~is_spam), ("spam", is_spam)):
        wrong = (members & (wrongness > 0)).nonzero()[0]
        for number in wrong[np.argsort(-wrongness[wrong], kind="stable")][:_MAX_MISTAKES].tolist():
            mail, relabel = history.mail(first + number), history.cases[first + number].relabel
            sender = decode_words(dict(mail.fields).get(b"from", b""))
            found.append(
                Mistake(
                    label,
                    probability_of(float(scores[number])),
                    " ".join(sender.split())[:_SHOWN_CHARS],
                    mail.subject[:_SHOWN_CHARS],
                    relabel and f"{command} {relabel}",
                )
            )
    return found
