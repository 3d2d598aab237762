"""The features of all samples, kept in a scratch file so that memory does not grow with them."""

import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import IO

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from spamd.classify.model import Sample
from spamd.classify.numbering import Numbering, Numbers
from spamd.classify.table import GROUPS, Slots, Table

_RECORD = struct.Struct(f"=?3xdd{len(GROUPS)}I")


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

    def add(self, sample: Sample, sizes: list[int], slots: Slots) -> None:
        features = self.numbering.numbers(slots).tobytes()
        record = _RECORD.pack(sample.is_spam, sample.weight, sample.doubt, *sizes) + features
        offset = self.scratch.tell()
        self.places.append(_Place(sample.number, offset, len(record), xxh3_64_digest(slots.data)))
        self.scratch.write(record)

    def without(self, numbers: Collection[int]) -> "Examples":
        return replace(self, places=[each for each in self.places if each.number not in numbers])

    def shuffled(self, seed: int) -> "Examples":
        """By their features alone, so that one more sample leaves the rest in their order."""
        return replace(
            self, places=sorted(self.places, key=lambda each: xxh3_64_digest(each.digest, seed))
        )

    def __iter__(self) -> Iterator[Example]:
        for place in self.places:
            self.scratch.seek(place.offset)
            record = self.scratch.read(place.size)
            is_spam, weight, doubt, *sizes = _RECORD.unpack_from(record)
            yield Example(
                place.offset,
                is_spam,
                weight,
                doubt,
                sizes,
                np.frombuffer(record, np.uint32, -1, _RECORD.size),
            )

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
