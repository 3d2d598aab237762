"""Fit models to stored samples, and score stored samples, as the settings ask."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from msgspec.structs import asdict

from spamd.classify.examples import Extract
from spamd.classify.learner import Learner, extract
from spamd.classify.model import Model, Sample
from spamd.classify.odds import probability_of
from spamd.classify.recipe import Recipe
from spamd.classify.scoring import log_odds
from spamd.config.settings import Settings
from spamd.config.training import Training
from spamd.mail.message import read_outline
from spamd.mailboxes.paths import OnSkip, Skip
from spamd.parallel.tasks import in_groups, in_parallel
from spamd.state.files import named_in_errors
from spamd.training.progress import Progress
from spamd.training.store.fits import FitLabel
from spamd.training.store.samples import unpack
from spamd.training.store.session import Store

Result = TypeVar("Result")
_Stored = tuple[int, bytes]
"""The number of a label, and its sample as it is stored."""


def recipe_for(training: Training) -> Recipe:
    return Recipe(
        classifier=training.classifier,
        ignore_headers=tuple(sorted({name.lower() for name in training.ignore_headers})),
        ignore_subject_tags=training.ignore_subject_tags,
        authserv_id=(training.authserv_id or "").lower(),
        **asdict(training.naive_bayes),
    )


class Fitter:
    def __init__(
        self, store: Store, settings: Settings, on_skip: OnSkip, progress: Progress
    ) -> None:
        self._store = store
        self._settings = settings
        self._on_skip = on_skip
        self._progress = progress
        self.recipe = recipe_for(settings.training)

    def features(self, labels: Sequence[FitLabel]) -> Iterator[Extract]:
        """Numbered as the labels are."""
        return self._over(labels, lambda sample: extract(sample, self.recipe))

    @contextmanager
    def prepared(
        self, learnt: Sequence[FitLabel]
    ) -> Iterator[Callable[[str, Iterable[bytes]], Model]]:
        """A function of a title and of the samples to leave out. It reuses the features."""
        numbers = {each.sample: number for number, each in enumerate(learnt)}
        # Beside the samples: the scratch file is as private as they are, and /tmp may be in memory.
        folder = None if self._store.dry_run else self._settings.state_dir
        with (
            named_in_errors(folder or tempfile.gettempdir()),
            tempfile.TemporaryFile(dir=folder) as scratch,
        ):
            with self._progress("Counting", len(learnt)) as advance:
                learner = Learner(_counting(self.features(learnt), advance), self.recipe, scratch)

            def fit(title: str, left_out: Iterable[bytes]) -> Model:
                without = {numbers[sample] for sample in left_out}
                with self._progress(title, len(learnt) - len(without)) as advance:
                    return learner.fit(without, advance)

            yield fit

    def probabilities(self, model: Model, labels: Sequence[FitLabel]) -> dict[bytes, float]:
        def scored(sample: Sample) -> tuple[bytes, float]:
            return labels[sample.number].sample, probability_of(log_odds(model, sample.mail))

        return dict(self._over(labels, scored))

    def _over(
        self, labels: Sequence[FitLabel], work: Callable[[Sample], Result]
    ) -> Iterator[Result]:
        """Reads the samples, and does the work on them, on all cores."""

        def do(group: list[_Stored]) -> tuple[list[Result], list[tuple[bytes, str]]]:
            results, faults = [], []
            for number, packed in group:
                try:
                    results.append(work(_sample(labels, number, packed)))
                except Exception as error:  # one sample's fault must not stop every run
                    faults.append((labels[number].sample, type(error).__name__))
            return results, faults

        stored = enumerate(self._store.samples.packed(each.sample) for each in labels)
        for results, faults in in_parallel(do, in_groups(stored, lambda each: len(each[1]))):
            for sample, fault in faults:
                self._on_skip(Skip(self._store.name_of(sample), f"{fault} while reading it"))
            yield from results


def _counting(found: Iterable[Extract], advance: Callable[[float], None]) -> Iterator[Extract]:
    for each in found:
        advance(1)
        yield each


def _sample(labels: Sequence[FitLabel], number: int, packed: bytes) -> Sample:
    label = labels[number]
    return Sample(label.is_spam, read_outline(unpack(packed)), label.weight, label.doubt, number)
