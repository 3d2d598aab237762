"""Read samples once, then fit the recipe's classifier to any part of them."""

from collections.abc import Callable, Collection, Iterable
from typing import IO

from spamd.classify import naive_bayes, weighted
from spamd.classify.examples import Examples
from spamd.classify.model import Model, Sample
from spamd.classify.recipe import Recipe


class Learner:
    def __init__(self, samples: Iterable[Sample], recipe: Recipe, scratch: IO[bytes]) -> None:
        self._recipe = recipe
        self._examples = Examples(scratch)
        self._classifier = weighted if recipe.classifier == "weighted" else naive_bayes
        self._classifier.extract(samples, recipe, self._examples)

    def fit(
        self, left_out: Collection[int] = (), on_progress: Callable[[float], None] = lambda _: None
    ) -> Model:
        """Both spam and ham must remain. Progress is counted in samples."""
        model: Model = self._classifier.fit(
            self._examples.without(left_out), self._recipe, on_progress
        )
        return model
