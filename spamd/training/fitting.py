"""Fit models to stored samples, and score stored samples, as the settings ask."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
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
from spamd.mailboxes.paths import OnSkip, Skip
from spamd.parallel.tasks import in_parallel
from spamd.state.files import named_in_errors
from spamd.training.progress import Progress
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

        def do(batch: list[_Stored]) -> tuple[list[Result], list[tuple[bytes, str]], int]:
            try:
                return list(work(_sample(labels, *each) for each in batch)), [], len(batch)
            except Exception as error:  # one sample's fault must not stop every run
                if len(batch) == 1:
                    return [], [(labels[batch[0][0]].sample, type(error).__name__)], 1
            results, faults, _ = zip(*(do([each]) for each in batch), strict=True)
            return list(chain(*results)), list(chain(*faults)), len(batch)

        stored = ((n, self._store.samples.packed(each.sample)) for n, each in enumerate(labels))
        for results, faults, count in in_parallel(do, batches(stored, lambda each: len(each[1]))):
            for sample, fault in faults:
                self._on_skip(Skip(self._store.name_of(sample), f"{fault} while reading it"))
            advance(count)
            yield from results


def _sample(labels: Sequence[Label], number: int, packed: bytes) -> Sample:
    label = labels[number]
    return Sample(label.is_spam, read_outline(unpack(packed)), label.weight, label.doubt, number)
