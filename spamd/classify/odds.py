"""Between probabilities and log-odds, the scale on which evidence adds up."""

import math


def probability_of(log_odds: float) -> float:
    if log_odds >= 0:
        return 1 / (1 + math.exp(-log_odds))
    odds = math.exp(log_odds)
    return odds / (1 + odds)


def log_odds_of(probability: float) -> float:
    """Finite even at 0 and 1."""
    return math.log(max(probability, 1e-16) / max(1 - probability, 1e-16))
