"""Fit models to stored samples, and score stored samples, as the settings ask."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from msgspec.structs import asdict

from spamd.classify.batches import batches
from spamd.classify.learner import Learner, extracts
from spamd.classify.model import Model, Sample
from spamd.classify.odds import probability_of
from spamd.classify.recipe import Recipe
from spamd.classify.scoring import log_odds
from spamd.config.settings import Settings
from spamd.config.training import Training
from spamd.mail.message import read_outline
from spamd.parallel.tasks import in_parallel
from spamd.state.files import named_in_errors
from spamd.training.progress import Progress
from spamd.training.sources.paths import OnSkip, Skip
from spamd.training.store.fits import Label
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

    @contextmanager
    def prepared(
        self, learnt: Sequence[Label]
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
                recipe = recipe_for(self._settings.training)
                found = self._over(learnt, lambda samples: extracts(samples, recipe), advance)
                learner = Learner(found, recipe, scratch)

            def fit(title: str, left_out: Iterable[bytes]) -> Model:
                without = {numbers[sample] for sample in left_out}
                with self._progress(title, len(learnt) - len(without)) as advance:
                    return learner.fit(without, advance)

            yield fit

    def probabilities(self, model: Model, labels: Sequence[Label]) -> dict[bytes, float]:
        def scored(samples: Iterable[Sample]) -> Iterator[tuple[bytes, float]]:
            for batch in batches(samples, lambda sample: len(sample.mail.text)):
                scores = log_odds(model, [sample.mail for sample in batch])
                for sample, score in zip(batch, scores, strict=True):
                    yield labels[sample.number].sample, probability_of(score)

        return dict(self._over(labels, scored, lambda _: None))

    def _over(
        self,
        labels: Sequence[Label],
        work: Callable[[Iterable[Sample]], Iterable[Result]],
        advance: Callable[[float], None],
    ) -> Iterator[Result]:
        """Reads the samples, and does the work on them, on all cores."""

        def do(batch: list[_Stored]) -> tuple[list[Result], list[Skip], int]:
            skipped: list[Skip] = []
            return list(work(_samples(batch, labels, skipped.append))), skipped, len(batch)

        stored = ((n, self._store.samples.packed(each.sample)) for n, each in enumerate(labels))
        for results, skipped, count in in_parallel(do, batches(stored, lambda each: len(each[1]))):
            for skip in skipped:
                self._on_skip(skip)
            advance(count)
            yield from results


def _samples(batch: list[_Stored], labels: Sequence[Label], on_skip: OnSkip) -> Iterator[Sample]:
    for number, packed in batch:
        try:
            mail = read_outline(unpack(packed))
        except Exception as error:  # one sample's fault must not stop every run
            on_skip(Skip("a stored sample", f"{type(error).__name__} while reading it"))
        else:
            label = labels[number]
            yield Sample(label.is_spam, mail, label.weight, label.doubt, number)
