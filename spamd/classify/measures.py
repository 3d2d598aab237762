"""How well scores tell spam from ham."""

import numpy as np
from numpy.typing import NDArray


def one_minus_auc(spam: NDArray[np.float64], ham: NDArray[np.float64]) -> float:
    """The chance that a random ham scores above a random spam; a tie counts half."""
    ham = np.sort(ham)
    below = ham.searchsorted(spam, "left") + ham.searchsorted(spam, "right")
    return 1 - float(below.sum()) / 2 / len(spam) / len(ham)
