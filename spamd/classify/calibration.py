"""From the scores of samples that were not yet learnt, to log-odds at even prior odds."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from spamd.classify.measures import probabilities_of
from spamd.classify.odds import log_odds_of
from spamd.classify.readings import PASSAGE, SURE_ALONE, Kind, Reading, Scale
from spamd.classify.table import ASPECT_OF_GROUP


class _Plan(NamedTuple):
    usual_factors: tuple[float, ...]
    """Of the headers, the text, the layout, and the worst passage."""
    trust: float
    """What the fitted line is multiplied by. Tomorrow's mail is less like the samples than they
    are like each other, which flatters the whole. The others' values trade ham flagged against
    evasion, and were chosen on splits of both corpora."""
    samples_for_half_trust: int
    """A part of the evidence misleads more than the whole does while ham is scarce."""
    slope_above: float


_PLANS: dict[Kind, _Plan] = {
    "whole": _Plan((1.0, 0.8, 0.1, 0), trust=0.75, samples_for_half_trust=10, slope_above=0.65),
    "passage": _Plan((1.2, 0, 0, 0.15), trust=1.45, samples_for_half_trust=33, slope_above=0.25),
    "content": _Plan((0, 0.8, 1.0, 0), trust=1.08, samples_for_half_trust=42, slope_above=0.25),
    "passage-alone": _Plan((0, 0, 0, 0.4), trust=0.85, samples_for_half_trust=50, slope_above=0.25),
}
_ASPECT_OF_COLUMN = np.array([*ASPECT_OF_GROUP, max(ASPECT_OF_GROUP) + 1])
_FACTOR_SPREAD = 0.15
"""How far, as a share, a site's factors may be expected to lie from the usual ones."""
_OFFSET_SPREAD = 0.7
_USUAL_WRONG, _USUAL_LABELS = 0.5, 20.0
_STEPS = 25
_LOWEST_BEND = log_odds_of(0.8)
_HAM_FOR_A_SPAM = (2, 10)
_SPAM_GIVEN_UP = (0.055, 0.12)
"""Between those mixes of mail. The more ham there is, the more a share of it weighs."""


class Trials(NamedTuple):
    """Each sample's sums at a time when the weights had not learnt it."""

    sums: NDArray[np.float64]
    """A row for each."""
    is_spam: NDArray[np.bool_]
    weights: NDArray[np.float64]


def calibrated_scale(trials: Trials, messages: dict[bool, int]) -> Scale:
    # Among much spam, a few ham say even less of what ham can look like.
    spam, ham = messages[True], messages[False]
    samples = spam if spam < ham else ham * math.sqrt(ham / spam)
    scale = Scale(tuple(_reading(kind, trials, samples) for kind in _PLANS), bend=SURE_ALONE)
    return replace(scale, bend=_affordable_bend(scale, trials, ham / spam))


def _affordable_bend(scale: Scale, trials: Trials, ham_for_a_spam: float) -> float:
    """A model that catches nearly all spam lets the weakest fall under 0.95, to flag less ham."""
    rows = trials.sums[trials.is_spam].tolist()
    evidence = np.array([max(each.evidence(sums) for each in scale.readings) for sums in rows])
    # What looks like ham has a wrong label, or is missed wherever the bend lies.
    caught = evidence[evidence > 0]
    given_up = np.interp(ham_for_a_spam, _HAM_FOR_A_SPAM, _SPAM_GIVEN_UP)
    weakest = np.quantile(caught, given_up) if len(caught) else 0
    slope = _PLANS["passage"].slope_above
    return float(np.clip((SURE_ALONE - slope * weakest) / (1 - slope), _LOWEST_BEND, SURE_ALONE))


def _reading(kind: Kind, trials: Trials, samples: float) -> Reading:
    plan = _PLANS[kind]
    trust = plan.trust / (1 + (plan.samples_for_half_trust / samples) ** 2)
    usual = np.array(plan.usual_factors)
    used = usual.nonzero()[0]
    by_aspect = np.stack([trials.sums[:, each == _ASPECT_OF_COLUMN].sum(1) for each in used])
    # The worst of many passages looks like spam in ham too, so its even odds do not lie at 0.
    middles = np.zeros(len(usual))
    passages = trials.sums[:, PASSAGE]
    middles[-1] = (passages[trials.is_spam].mean() + passages[~trials.is_spam].mean()) / 2
    factors = np.zeros(len(usual))
    factors[used], offset = _line(by_aspect - middles[used, None], trials, usual[used])
    return Reading(
        kind,
        factors=tuple((trust * factors[_ASPECT_OF_COLUMN]).tolist()),
        offset=trust * (offset - float(factors @ middles)),
        slope_above=plan.slope_above,
    )


def _line(
    scores: NDArray[np.float64], trials: Trials, usual: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float]:
    """A factor for each row of scores, and an offset.

    Platt's scaling, by expectation and maximisation, with the share of wrong labels in each class
    as two more unknowns. So wrong reports do not flatten the probabilities.
    """
    is_spam = trials.is_spam
    totals = np.bincount(is_spam, trials.weights)
    weights = trials.weights * totals.min() / totals[is_spam.astype(np.intp)]
    inputs = np.vstack([scores, np.ones(len(is_spam))])
    usual_line = np.append(usual, 0)
    firmness = np.diag(np.append(_FACTOR_SPREAD * usual, _OFFSET_SPREAD) ** -2)
    line = usual_line.copy()
    spam_as_ham = ham_as_spam = _USUAL_WRONG / _USUAL_LABELS
    for _ in range(_STEPS):
        before = probabilities_of(line @ inputs)
        if_spam = before * np.where(is_spam, 1 - spam_as_ham, spam_as_ham)
        if_ham = (1 - before) * np.where(is_spam, ham_as_spam, 1 - ham_as_spam)
        after = if_spam / (if_spam + if_ham)
        spam, ham = weights * after, weights * (1 - after)
        spam_as_ham = (spam[~is_spam].sum() + _USUAL_WRONG) / (spam.sum() + _USUAL_LABELS)
        ham_as_spam = (ham[is_spam].sum() + _USUAL_WRONG) / (ham.sum() + _USUAL_LABELS)
        slope = inputs @ (weights * (after - before)) - firmness @ (line - usual_line)
        curvature = (inputs * weights * before * (1 - before)) @ inputs.T + firmness
        line += np.linalg.solve(curvature, slope).clip(-0.2, 0.2)
    true_prior = log_odds_of((spam.sum() + 1) / (weights.sum() + 2))
    return np.maximum(line[:-1], usual / 10), float(line[-1]) - true_prior
