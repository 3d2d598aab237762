"""Score each message with a model that has learnt only earlier ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Self

import numpy as np
from numpy.typing import NDArray

from spamd.classify.learner import Learner, extract
from spamd.classify.measures import Scores
from spamd.classify.model import Sample
from spamd.classify.recipe import Recipe
from spamd.classify.scoring import log_odds
from spamd.evaluation.history import History

LEAST_OF_A_CLASS = 5
_USUAL_WARM_UP = 2000
_USUAL_STEP = 250
_STEPS = range(8, 21)


class EvaluationError(Exception):
    """The mail cannot be replayed as asked; the message says why."""


@dataclass(frozen=True, slots=True)
class Schedule:
    warm_up: int
    every: int

    @classmethod
    def fitting(cls, history: History, warm_up: int | None, every: int | None) -> Self:
        """Raises EvaluationError. What is not given is chosen to suit the amount of mail."""
        labels = np.array([case.is_spam for case in history.cases], bool)
        spam = labels.cumsum()
        fewer = np.minimum(spam, np.arange(1, len(labels) + 1) - spam)
        if not len(labels) or fewer[-1] < 2 * LEAST_OF_A_CLASS:
            raise EvaluationError(
                f"it takes {2 * LEAST_OF_A_CLASS} spam and as many ham, and there are "
                f"{labels.sum():,} and {(~labels).sum():,}"
            )
        least = int(fewer.searchsorted(LEAST_OF_A_CLASS)) + 1
        if warm_up is None:
            warm_up = max(min(_USUAL_WARM_UP, len(labels) // 2), least)
        elif warm_up < least:
            raise EvaluationError(
                f"the warm-up needs {LEAST_OF_A_CLASS} spam and as many ham, which takes the first "
                f"{least:,} messages"
            )
        require_both(labels[warm_up:], f"after a warm-up of {warm_up:,} messages")
        rest = len(labels) - warm_up
        usual = min(max(_USUAL_STEP, -(-rest // _STEPS[-1])), -(-rest // _STEPS[0]))
        return cls(warm_up, every or usual)


def require_both(labels: NDArray[np.bool_], where: str) -> None:
    if labels.all() or not labels.any():
        raise EvaluationError(
            f"there are {labels.sum():,} spam and {(~labels).sum():,} ham {where}; it takes both. "
            "An index is replayed as it stands; samples are sorted by arrival"
        )


class Replayer:
    """One recipe's features of all the mail, to fit on any stretch of it."""

    def __init__(
        self, history: History, recipe: Recipe, scratch: IO[bytes], advance: Callable[[float], None]
    ) -> None:
        """`advance` is called with the number of messages that have been scored."""
        self._history = history
        self._advance = advance
        samples = (
            Sample(case.is_spam, history.mail(number), case.weight, case.doubt, number)
            for number, case in enumerate(history.cases)
        )
        self._learner = Learner((extract(each, recipe) for each in samples), recipe, scratch)

    def replay(self, start: int, stop: int, every: int) -> Scores:
        steps = (range(at, min(at + every, stop)) for at in range(start, stop, every))
        return np.concatenate([self.scores(range(step.start), step) for step in steps])

    def scores(self, learnt: range, scored: range) -> Scores:
        model = self._learner.fit(
            {*range(learnt.start), *range(learnt.stop, len(self._history.cases))}
        )
        found = [log_odds(model, mail) for mail in self._history.mails(scored.start, scored.stop)]
        self._advance(len(found))
        return np.array(found)
