"""Fit models to stored samples, and score stored samples, as the settings ask."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import asdict

from spamd.classify.batches import batches
from spamd.classify.learner import Learner
from spamd.classify.model import Model, Sample
from spamd.classify.odds import probability_of
from spamd.classify.recipe import Recipe
from spamd.classify.scoring import log_odds
from spamd.config.settings import Settings
from spamd.config.training import Training
from spamd.mail.message import read_outline
from spamd.state.files import named_in_errors
from spamd.training.progress import Progress
from spamd.training.sources.paths import OnSkip, Skip
from spamd.training.store.fits import Label
from spamd.training.store.session import Store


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
                samples = self._samples(learnt, advance)
                learner = Learner(samples, recipe_for(self._settings.training), scratch)

            def fit(title: str, left_out: Iterable[bytes]) -> Model:
                without = {numbers[sample] for sample in left_out}
                with self._progress(title, len(learnt) - len(without)) as advance:
                    return learner.fit(without, advance)

            yield fit

    def probabilities(self, model: Model, labels: Sequence[Label]) -> dict[bytes, float]:
        found = {}
        for batch in batches(self._samples(labels, lambda _: None), lambda s: len(s.mail.text)):
            scores = log_odds(model, [sample.mail for sample in batch])
            for sample, score in zip(batch, scores, strict=True):
                found[labels[sample.number].sample] = probability_of(score)
        return found

    def _samples(
        self, labels: Sequence[Label], advance: Callable[[float], None]
    ) -> Iterator[Sample]:
        for number, each in enumerate(labels):
            advance(1)
            try:
                mail = read_outline(self._store.samples.outline(each.sample))
            except sqlite3.Error:
                raise
            except Exception as error:  # one sample's fault must not stop every run
                self._on_skip(Skip("a stored sample", f"{type(error).__name__} while reading it"))
            else:
                yield Sample(each.is_spam, mail, each.weight, each.doubt, number)
