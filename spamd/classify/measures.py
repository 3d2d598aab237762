"""How well scores tell spam from ham."""

import math

import numpy as np
from numpy.typing import NDArray

from spamd.classify.odds import log_odds_of, probability_of

Scores = NDArray[np.float64]
"""Log-odds."""


def one_minus_auc(spam: Scores, ham: Scores) -> float:
    """The chance that a random ham scores above a random spam; a tie counts half."""
    return float(_ranks(ham, spam).mean())


def one_minus_auc_interval(spam: Scores, ham: Scores) -> tuple[float, float]:
    """With 95% confidence: DeLong's variance, on the scale of log-odds to stay within 0 and 1."""
    error = one_minus_auc(spam, ham)
    if error in (0, 1):  # no variance to go by: the rule of three
        margin = min(3 / min(len(spam), len(ham)), 1)
        return (1 - margin, 1.0) if error else (0.0, margin)
    variance = sum(
        float(_ranks(own, other).var()) / max(len(own) - 1, 1)
        for own, other in ((spam, ham), (ham, spam))
    )
    margin = 1.96 * math.sqrt(variance) / (error * (1 - error))
    return probability_of(log_odds_of(error) - margin), probability_of(log_odds_of(error) + margin)


def log_loss(spam: Scores, ham: Scores) -> float:
    """In nats, with both classes weighing the same, as the probabilities take them to."""
    return float(np.logaddexp(0, -spam).mean() + np.logaddexp(0, ham).mean()) / 2


def most_errors_within(share: float, trials: int) -> int | None:
    """The most errors that still show, with 95% confidence, a rate of at most `share`."""
    counts = np.arange(int(share * trials) + 1)
    ways = np.log((trials - counts[:-1]) / counts[1:])
    chances = np.exp(
        np.concatenate(([0], ways.cumsum()))
        + counts * math.log(share)
        + (trials - counts) * math.log1p(-share)
    )
    allowed = int((chances.cumsum() <= 0.05).sum())
    return allowed - 1 if allowed else None


def _ranks(scores: Scores, among: Scores) -> Scores:
    """The share of `among` that is below each score; a tie counts half."""
    among = np.sort(among)
    below = among.searchsorted(scores, "left") + among.searchsorted(scores, "right")
    return below / (2.0 * len(among))


def probabilities_of(log_odds: Scores) -> NDArray[np.float64]:
    probabilities: NDArray[np.float64] = np.exp(-np.logaddexp(0, -log_odds))
    return probabilities
