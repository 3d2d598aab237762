"""The features of all samples, kept in a scratch file so that memory does not grow with them."""

import os
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from spamd.classify.model import Sample
from spamd.classify.numbering import Numbering, Numbers
from spamd.classify.table import GROUPS, Slots, Table

_RECORD = struct.Struct(f"=?3xdd{1 + len(GROUPS)}I")


class Extract(Struct, frozen=True):
    """What is learnt of a sample."""

    number: int
    is_spam: bool
    weight: float
    doubt: float
    sizes: list[int]
    slots: Slots
    text: bytes
    """Folded. Which of its passages is the worst depends on the weights."""

    @classmethod
    def of(cls, sample: Sample, sizes: list[int], slots: Slots, text: bytes = b"") -> Self:
        return cls(sample.number, sample.is_spam, sample.weight, sample.doubt, sizes, slots, text)


class _Place(Struct, frozen=True, gc=False):
    number: int
    offset: int
    size: int
    digest: bytes


class Example(Struct, frozen=True):
    offset: int
    """Tells it from the others."""
    is_spam: bool
    weight: float
    doubt: float
    sizes: list[int]
    """Of the groups of `weighted`, which come first in `features`. Whole words follow them."""
    features: Numbers
    text: memoryview


@dataclass(frozen=True, slots=True)
class Counts:
    """By whether the samples are spam. The table counts each as one, the rest by its weight."""

    table: Table
    messages: dict[bool, int]
    weighed: dict[bool, NDArray[np.float32]]
    """For each number of the numbering."""
    weights: dict[bool, float]


@dataclass(frozen=True, slots=True)
class Examples:
    scratch: IO[bytes]
    places: list[_Place] = field(default_factory=list)
    numbering: Numbering = field(default_factory=Numbering)

    def add(self, extract: Extract) -> None:
        features = self.numbering.numbers(extract.slots).tobytes()
        label = extract.is_spam, extract.weight, extract.doubt
        record = _RECORD.pack(*label, len(extract.slots), *extract.sizes) + features + extract.text
        digest = xxh3_64_digest(extract.slots.data)
        self.places.append(_Place(extract.number, self.scratch.tell(), len(record), digest))
        self.scratch.write(record)

    def pieces(self, size: int) -> list[slice]:
        return [slice(at, at + size) for at in range(0, len(self.places), size)]

    def __getitem__(self, piece: slice) -> "Examples":
        return replace(self, places=self.places[piece])

    def without(self, numbers: Collection[int]) -> "Examples":
        return replace(self, places=[each for each in self.places if each.number not in numbers])

    def shuffled(self, seed: int) -> "Examples":
        """By their features alone, so that one more sample leaves the rest in their order."""
        return replace(
            self, places=sorted(self.places, key=lambda each: xxh3_64_digest(each.digest, seed))
        )

    def __iter__(self) -> Iterator[Example]:
        for place in self.places:
            record = os.pread(self.scratch.fileno(), place.size, place.offset)
            is_spam, weight, doubt, count, *sizes = _RECORD.unpack_from(record)
            features = np.frombuffer(record, np.uint32, count, _RECORD.size)
            text = memoryview(record)[_RECORD.size + features.nbytes :]
            yield Example(place.offset, is_spam, weight, doubt, sizes, features, text)

    def count(self) -> Counts:
        slots = self.numbering.slots
        # Weights and plain count share one number, so one access brings both. It stops at 2**24.
        sums = {is_spam: np.zeros(len(slots), np.complex64) for is_spam in (True, False)}
        counts = Counts(Table.empty(), {True: 0, False: 0}, {}, {True: 0.0, False: 0.0})
        for example in self:
            counts.messages[example.is_spam] += 1
            counts.weights[example.is_spam] += example.weight
            features = example.features.astype(np.intp)
            np.add.at(sums[example.is_spam], features, np.complex64(complex(example.weight, 1)))
        for is_spam in (True, False):
            both = sums.pop(is_spam)
            counts.table.counts(is_spam)[slots] = both.imag
            counts.weighed[is_spam] = both.real.copy()
        return counts
