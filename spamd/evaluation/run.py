"""One evaluation: choose a recipe if asked to, replay, and gather the findings."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from spamd.classify.measures import Scores, log_loss, one_minus_auc, one_minus_auc_interval
from spamd.classify.recipe import Recipe
from spamd.config.settings import Settings
from spamd.config.training import NaiveBayes
from spamd.evaluation import findings
from spamd.evaluation.findings import Candidate, Findings, Stage
from spamd.evaluation.history import History
from spamd.evaluation.replay import LEAST_OF_A_CLASS, Replayer, Schedule, require_both
from spamd.training.fitting import recipe_for
from spamd.training.progress import Progress

_FIRST_STAGE = 50
_TEXTBOOK = (
    NaiveBayes(),
    NaiveBayes(smoothing=0.1),
    NaiveBayes(counting="presence"),
    NaiveBayes(counting="presence", smoothing=0.1),
)


@dataclass(frozen=True, slots=True)
class Evaluation:
    history: History
    settings: Settings
    schedule: Schedule
    progress: Progress
    scratch_folder: str | None

    def run(
        self, *, compare: bool, with_curve: bool, tolerance: float, train_command: str
    ) -> tuple[Findings, Scores, Scores]:
        """Also the scores of spam and of ham. Raises EvaluationError."""
        labels = np.array([case.is_spam for case in self.history.cases])
        first, total = self.schedule.warm_up, len(labels)
        recipe = recipe_for(self.settings.training)
        candidates: list[Candidate] = []
        if compare:
            first = (first + total) // 2
            require_both(labels[self.schedule.warm_up : first], "in the validation period")
            require_both(labels[first:], "in the test period")
            recipe, candidates = self._winner(first)
        with self._replayer("Replaying", recipe, total - first) as replayer:
            scores = replayer.replay(first, total, self.schedule.every)
            curve = self._learning_curve(replayer) if with_curve else []
        is_spam, thresholds = labels[first:], self.settings.thresholds
        spam, ham = scores[is_spam], scores[~is_spam]
        advice = findings.advice(spam, ham, tolerance, thresholds.tag)
        found = Findings(
            classifier=_name(recipe),
            warm_up=self.schedule.warm_up,
            every=self.schedule.every,
            first_scored=first + 1,
            spam=len(spam),
            ham=len(ham),
            one_minus_auc=one_minus_auc(spam, ham),
            interval=one_minus_auc_interval(spam, ham),
            log_loss=log_loss(spam, ham),
            at_tag=findings.outcome(spam, ham, thresholds.tag),
            thresholds=findings.outcomes(spam, ham, thresholds, advice.reject),
            calibration=findings.calibration_bins(spam, ham),
            advice=advice,
            tag_advice=findings.tag_advice(spam, ham, thresholds),
            mistakes=findings.mistakes(self.history, first, scores, is_spam, train_command),
            candidates=candidates,
            learning_curve=curve,
        )
        return found, spam, ham

    def _winner(self, stop: int) -> tuple[Recipe, list[Candidate]]:
        """By the mail before `stop` alone. On a tie, what is configured stays."""
        training, start = self.settings.training, self.schedule.warm_up
        choices = [training, replace(training, classifier="weighted")]
        choices += [replace(training, classifier="naive-bayes", naive_bayes=t) for t in _TEXTBOOK]
        labels = np.array([case.is_spam for case in self.history.cases[start:stop]])
        errors = {}
        for recipe in dict.fromkeys(map(recipe_for, choices)):
            with self._replayer(f"Trying {_name(recipe)}", recipe, stop - start) as replayer:
                scores = replayer.replay(start, stop, self.schedule.every)
            errors[recipe] = one_minus_auc(scores[labels], scores[~labels])
        ranked = sorted(errors, key=errors.__getitem__)
        return ranked[0], [Candidate(_name(recipe), errors[recipe]) for recipe in ranked]

    def _learning_curve(self, replayer: Replayer) -> list[Stage]:
        """The latest mail, scored after learning more and more of what came just before it."""
        labels = np.array([case.is_spam for case in self.history.cases])
        # The last quarter, or as much more as it takes to hold some of each class.
        lasts = [(labels == kind).nonzero()[0][-LEAST_OF_A_CLASS] for kind in (True, False)]
        start = int(min(len(labels) * 3 // 4, *lasts))
        sizes = {min(_FIRST_STAGE << n, start) for n in range(start.bit_length())}
        stages = []
        for size in sorted(sizes):
            if LEAST_OF_A_CLASS <= labels[start - size : start].sum() <= size - LEAST_OF_A_CLASS:
                scores = replayer.scores(range(start - size, start), range(start, len(labels)))
                is_spam = labels[start:]
                stages.append(Stage(size, one_minus_auc(scores[is_spam], scores[~is_spam])))
        return stages

    @contextmanager
    def _replayer(self, title: str, recipe: Recipe, scored: int) -> Iterator[Replayer]:
        with (
            tempfile.TemporaryFile(dir=self.scratch_folder) as scratch,
            self.progress(title, scored) as advance,
        ):
            yield Replayer(self.history, recipe, scratch, advance)


def _name(recipe: Recipe) -> str:
    if recipe.classifier == "weighted":
        return recipe.classifier
    combining = "" if recipe.combining == "product" else f", {recipe.combining}"
    return f"{recipe.classifier} ({recipe.counting}, smoothing {recipe.smoothing:g}{combining})"
