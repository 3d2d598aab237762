"""Turn out-of-sample scores into log-odds of the true label, at even prior odds."""

import numpy as np
from numpy.typing import NDArray

from spamd.classify.odds import log_odds_of, probabilities_of

_STEPS = 40
_USUAL_LINE = np.array([0.8, 0.0])
_FIRMNESS = np.diag([20.0, 2.0])
"""How much evidence it takes to move the slope and the offset. A few samples are soon separable."""
_USUAL_WRONG, _USUAL_LABELS = 0.5, 20.0
_DRIFT = 0.75
"""A held-out sample has relatives among the others. Tomorrow's mail has fewer, and errs more."""


def calibration(
    scores: NDArray[np.float64], is_spam: NDArray[np.bool_], weights: NDArray[np.float64]
) -> tuple[float, float]:
    """The slope and the offset.

    Platt's scaling, by expectation and maximisation, with the share of wrong labels in each class
    as two more unknowns. So wrong reports do not flatten the probabilities.
    """
    totals = np.bincount(is_spam, weights)
    weights = weights * totals.min() / totals[is_spam.astype(np.intp)]
    inputs = np.stack([scores, np.ones_like(scores)])
    line = _USUAL_LINE.copy()
    missed = slandered = _USUAL_WRONG / _USUAL_LABELS
    for _ in range(_STEPS):
        before = probabilities_of(line @ inputs)
        if_spam = before * np.where(is_spam, 1 - missed, missed)
        after = if_spam / (if_spam + (1 - before) * np.where(is_spam, slandered, 1 - slandered))
        spam, ham = weights * after, weights * (1 - after)
        missed = (spam[~is_spam].sum() + _USUAL_WRONG) / (spam.sum() + _USUAL_LABELS)
        slandered = (ham[is_spam].sum() + _USUAL_WRONG) / (ham.sum() + _USUAL_LABELS)
        slope = inputs @ (weights * (after - before)) - _FIRMNESS @ (line - _USUAL_LINE)
        curvature = (inputs * weights * before * (1 - before)) @ inputs.T + _FIRMNESS
        line += np.linalg.solve(curvature, slope).clip(-0.2, 0.2)
    true_prior = log_odds_of((spam.sum() + 1) / (weights.sum() + 2))
    return _DRIFT * max(float(line[0]), 0.0), _DRIFT * (float(line[1]) - true_prior)
