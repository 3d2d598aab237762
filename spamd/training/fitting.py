"""Fit a model to the stored samples, as the settings ask."""

import tempfile
from collections.abc import Callable, Iterator

from msgspec.structs import asdict

from spamd.classify import naive_bayes, weighted
from spamd.classify.model import Model, Sample
from spamd.classify.recipe import Recipe
from spamd.config.settings import Settings, Training
from spamd.mail.message import read_outline
from spamd.training.sources.paths import OnSkip, Skip
from spamd.training.store import SampleStore, unpack_outline

# Reading and counting a sample takes about as long as this many steps of the learner.
_COUNTING_STEPS = 6


def recipe_for(training: Training) -> Recipe:
    return Recipe(
        classifier=training.classifier,
        ignore_headers=tuple(sorted({name.lower() for name in training.ignore_headers})),
        ignore_subject_tags=training.ignore_subject_tags,
        **asdict(training.naive_bayes),
    )


def fit_model(
    store: SampleStore, settings: Settings, on_skip: OnSkip, on_progress: Callable[[float], None]
) -> Model:
    """Progress is counted in samples."""
    recipe = recipe_for(settings.training)
    if recipe.classifier == "naive-bayes":
        return naive_bayes.fit(_samples(store, on_skip, lambda: on_progress(1)), recipe)
    step = 1 / (_COUNTING_STEPS + weighted.PASSES)
    samples = _samples(store, on_skip, lambda: on_progress(_COUNTING_STEPS * step))
    # Beside the samples: the scratch file is as private as they are, and /tmp may be in memory.
    with tempfile.TemporaryFile(dir=settings.state_dir) as scratch:
        return weighted.fit(samples, recipe, scratch, lambda: on_progress(step))


def _samples(store: SampleStore, on_skip: OnSkip, on_step: Callable[[], None]) -> Iterator[Sample]:
    for is_spam, packed in store.samples():
        on_step()
        try:
            mail = read_outline(unpack_outline(packed))
        except Exception as error:  # one sample's fault must not stop every later run
            on_skip(Skip("a stored sample", f"{type(error).__name__} while reading it"))
        else:
            yield Sample(is_spam, mail)
