"""The replay protocol: learn the first 2,000 messages, then score and learn 250 at a time."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from bench.corpus import Entry

WARM_UP = 2000
STEP = 250
FEW = 50
_BLOCKS = 48


class Learns(Protocol):
    def learn(self, entries: Sequence[Entry]) -> None: ...

    def score(self, entries: Sequence[Entry]) -> list[float]: ...


def replay(mail_filter: Learns, entries: Sequence[Entry], step: int = STEP) -> list[float]:
    """The score of each message after the warm-up, given before it was learnt."""
    scores, learnt = [], 0
    for start in range(WARM_UP, len(entries), step):
        mail_filter.learn(entries[learnt:start])
        scores += mail_filter.score(entries[start : start + step])
        learnt = start
    return scores


def by_label(scores: Sequence[float], entries: Sequence[Entry]) -> tuple[np.ndarray, np.ndarray]:
    is_spam = np.array([entry.is_spam for entry in entries[WARM_UP:]])
    return np.array(scores)[is_spam], np.array(scores)[~is_spam]


def reordered(entries: Sequence[Entry], seed: int) -> list[Entry]:
    """Whole stretches of time change places, so that campaigns and threads stay together."""
    blocks = np.array_split(np.arange(len(entries)), _BLOCKS)
    random.Random(seed).shuffle(blocks)
    return [entries[number] for block in blocks for number in block]


def mislabelled(entries: Sequence[Entry], seed: int) -> list[Entry]:
    chance = random.Random(seed)
    return [replace(each, is_spam=each.is_spam != (chance.random() < 0.05)) for each in entries]


def few_of(entries: Sequence[Entry], seed: int) -> list[Entry]:
    """Of each class, from the warm-up."""
    chance = random.Random(seed)
    classes = ([e for e in entries[:WARM_UP] if e.is_spam == kind] for kind in (True, False))
    return [entry for members in classes for entry in chance.sample(members, FEW)]


def lopsided(entries: Sequence[Entry], *, more_spam: bool) -> list[Entry]:
    """With ten of one class for each of the other."""
    many = [entry for entry in entries if entry.is_spam == more_spam]
    others = [entry for entry in entries if entry.is_spam != more_spam]
    return many + random.Random(0).sample(others, len(many) // 10)
