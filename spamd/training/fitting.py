"""Fit models to stored samples, and score stored samples, as the settings ask."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TypeVar

from msgspec.structs import asdict
from zstandard import ZstdError

from spamd.classify.batches import batches
from spamd.classify.examples import Extract
from spamd.classify.learner import Learner, extracts
from spamd.classify.model import Model, Sample
from spamd.classify.odds import probability_of
from spamd.classify.recipe import Recipe
from spamd.classify.scoring import log_odds
from spamd.config.settings import Settings
from spamd.config.training import Training
from spamd.mail.message import read_outline
from spamd.mailboxes.paths import OnSkip, Skip
from spamd.parallel.tasks import in_parallel
from spamd.state.files import named_in_errors
from spamd.training.progress import Progress
from spamd.training.store.features import pack_features, recipe_key, unpack_features
from spamd.training.store.fits import FitLabel
from spamd.training.store.samples import unpack
from spamd.training.store.session import Store

Result = TypeVar("Result")
_Stored = tuple[int, bytes]
"""The number of a label, and its sample as it is stored."""
_FEATURES_A_WRITE = 2000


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
        """Numbered as the labels are. Those that are not stored yet are computed, and come last."""
        store, key = self._store, recipe_key(self.recipe)
        missing = []
        for number, label in enumerate(labels):
            extract = None
            with suppress(ZstdError):
                packed = store.features.get(label.sample, key)
                extract = unpack_features(packed, label, number) if packed else None
            if extract:
                yield extract
            else:
                missing.append(number)

        def computed(samples: Iterable[Sample]) -> Iterator[tuple[Extract, bytes]]:
            return ((each, pack_features(each)) for each in extracts(samples, self.recipe))

        unwritten = []
        for extract, packed in self._over(labels, missing, computed):
            unwritten.append((labels[extract.number].sample, packed))
            if len(unwritten) == _FEATURES_A_WRITE:
                self._keep(unwritten, key)
            yield extract
        self._keep(unwritten, key)

    def _keep(self, features: list[tuple[bytes, bytes]], key: bytes) -> None:
        if features and not self._store.dry_run:
            with self._store.writing():
                self._store.features.put(features, key)
        features.clear()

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
        def scored(samples: Iterable[Sample]) -> Iterator[tuple[bytes, float]]:
            for batch in batches(samples, lambda sample: len(sample.mail.text)):
                scores = log_odds(model, [sample.mail for sample in batch])
                for sample, score in zip(batch, scores, strict=True):
                    yield labels[sample.number].sample, probability_of(score)

        return dict(self._over(labels, range(len(labels)), scored))

    def _over(
        self,
        labels: Sequence[FitLabel],
        numbers: Iterable[int],
        work: Callable[[Iterable[Sample]], Iterable[Result]],
    ) -> Iterator[Result]:
        """Reads the samples, and does the work on them, on all cores."""

        def do(batch: list[_Stored]) -> tuple[list[Result], list[tuple[bytes, str]]]:
            try:
                return list(work(_sample(labels, *each) for each in batch)), []
            except Exception as error:  # one sample's fault must not stop every run
                if len(batch) == 1:
                    return [], [(labels[batch[0][0]].sample, type(error).__name__)]
            results, faults = zip(*(do([each]) for each in batch), strict=True)
            return list(chain(*results)), list(chain(*faults))

        stored = ((n, self._store.samples.packed(labels[n].sample)) for n in numbers)
        for results, faults in in_parallel(do, batches(stored, lambda each: len(each[1]))):
            for sample, fault in faults:
                self._on_skip(Skip(self._store.name_of(sample), f"{fault} while reading it"))
            yield from results


def _counting(found: Iterable[Extract], advance: Callable[[float], None]) -> Iterator[Extract]:
    for extract in found:
        advance(1)
        yield extract


def _sample(labels: Sequence[FitLabel], number: int, packed: bytes) -> Sample:
    label = labels[number]
    return Sample(label.is_spam, read_outline(unpack(packed)), label.weight, label.doubt, number)
