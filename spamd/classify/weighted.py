"""Fit the default classifier: Naive Bayes counts, corrected by logistic regression."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spamd.classify.calibration import Trials, calibrated_scale
from spamd.classify.counts import Counts, Frequencies
from spamd.classify.descent import Descent, Prepared, Trial
from spamd.classify.examples import Example, Examples, Extract
from spamd.classify.features import features_of, group_scale
from spamd.classify.grams import MARK
from spamd.classify.model import Model, Sample, Summary
from spamd.classify.recipe import Recipe
from spamd.classify.sums import distinct
from spamd.classify.table import (
    BODY_SHAPE,
    GROUPS,
    HEADERS,
    HEADING,
    IDENTITY,
    LAYOUT,
    LINKS,
    OPENING,
    SENDER,
    SENDER_SHAPE,
    TEXT,
    WORDS,
)
from spamd.classify.words import only_words, word_slots
from spamd.parallel.tasks import in_parallel

ORDERS = 4
"""One pass each. Further passes would learn wrong labels by heart, and a single order leaves the
score of a new kind of mail to chance."""
_SHARES_AND_RATES = {
    IDENTITY: (0.065, 0.33),
    HEADERS: (0.05, 0.2),
    HEADING: (0.07, 0.18),
    OPENING: (0.07, 0.14),
    TEXT: (0.5, 1.5),
    LINKS: (0.035, 0.25),
    SENDER: (0.1, 0.15),
    LAYOUT: (0.065, 0.25),
    SENDER_SHAPE: (0.5, 0.6),
    BODY_SHAPE: (0.03, 0.17),
}
"""The weights start at a share of the counts' log ratios, since features overlap heavily and the
whole ratio would count the same evidence many times. They then move at a learning rate."""
_BAYES_SHARES = [_SHARES_AND_RATES[group][0] for group in GROUPS]
_OF_THE_SENDER = (IDENTITY, HEADING, SENDER)
_PIECE = 1000
"""So many examples are worth another process."""


def extract(sample: Sample, recipe: Recipe) -> Extract:
    features = features_of(sample.mail, recipe)
    words = word_slots(only_words(features.marked_text[len(MARK) : -len(MARK)]), WORDS)
    groups = [distinct(slots) for slots in (*features.groups, words)]
    slots = np.sort(np.frombuffer(b"".join(groups), np.uint32))
    sizes = [len(group) for group in groups[:-1]]
    return Extract.of(sample, sizes, slots.tobytes(), features.marked_text)


def fit(examples: Examples, recipe: Recipe, on_progress: Callable[[float], None]) -> Model:
    counts = Counts(examples)
    frequencies = Frequencies(counts)
    start = _first_weights(frequencies, counts)
    prepared = _prepared(examples, counts, frequencies)
    descent = Descent(start, prepared, frequencies, _SHARES_AND_RATES[TEXT][0])
    weights, trials = np.zeros_like(start), []
    for corrected, own_trials in in_parallel(
        lambda order: descent.run(examples.shuffled(order)),
        range(ORDERS),
        alone=0 if len(prepared) > _PIECE else ORDERS,
    ):
        weights += corrected
        trials += own_trials
        on_progress(len(prepared) / ORDERS)
    messages = counts.messages
    scale = calibrated_scale(_mean_trials(trials), messages)
    summary = Summary(recipe, messages[True], messages[False], scale.readings[0].offset, scale)
    return Model(summary, counts.table(weights / np.float32(ORDERS)))


def _first_weights(frequencies: Frequencies, counts: Counts) -> NDArray[np.float32]:
    weights = frequencies.log_ratios()
    sizes = [len(region) for region in (*GROUPS, WORDS)]
    weights *= np.array([*_BAYES_SHARES, 0], np.float32).repeat(sizes)[counts.slots]
    return weights


def _prepared(examples: Examples, counts: Counts, frequencies: Frequencies) -> dict[int, Prepared]:
    # Both classes weigh the same in all, so the prior is even odds whatever the folders' sizes.
    half = len(examples.all) / 2
    usual_weight = math.fsum(each.weight**2 for each in examples) / sum(counts.weights.values())

    def prepare(example: Example) -> Prepared:
        scales = [group_scale(group, size) for group, size in enumerate(example.sizes)]
        gains = frequencies.own_gains(example, examples.features(example), example.sizes)
        return Prepared(
            strength=half / counts.weights[example.is_spam] * example.weight,
            rates=_learning_rates(example.weight, usual_weight),
            scales=scales,
            own_sums=list(map(math.prod, zip(gains, scales, _BAYES_SHARES, strict=True))),
        )

    prepared: dict[int, Prepared] = {}
    for some in in_parallel(
        lambda at: {each.offset: prepare(each) for each in examples.all[at : at + _PIECE]},
        range(0, len(examples.all), _PIECE),
        alone=2,
    ):
        prepared |= some
    return prepared


@lru_cache(maxsize=64)
def _learning_rates(weight: float, usual_weight: float) -> list[float]:
    """By group. AdaGrad gives a rare feature a full step for any error, so the weight counts here.

    What outweighs the usual sample is a user's correction, and that is mostly about the sender.
    """
    stress = max(weight / usual_weight, 1)
    return [
        _SHARES_AND_RATES[group][1] * weight * (stress if group in _OF_THE_SENDER else 1)
        for group in GROUPS
    ]


def _mean_trials(trials: list[Trial]) -> Trials:
    """One for each example. The later in its pass a trial came, the more it counts."""
    # Numbered by their first trials, so that the order of the samples cannot change a sum.
    examples = {each.example.offset: each.example for each in trials}
    numbers = {offset: number for number, offset in enumerate(examples)}
    owners = [numbers[each.example.offset] for each in trials]
    places = np.array([each.place_in_pass for each in trials])
    sums = np.array([each.sums for each in trials])
    shares = places**2 / np.bincount(owners, places**2)[owners]
    means = np.zeros((len(numbers), sums.shape[1]))
    np.add.at(means, owners, sums * shares[:, None])
    return Trials(
        means,
        is_spam=np.array([each.is_spam for each in examples.values()]),
        weights=np.array([each.weight for each in examples.values()]),
    )
