"""The features of all samples, kept in a scratch file so that memory does not grow with them."""

import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify.features import GROUPS
from spamd.classify.model import Sample
from spamd.classify.table import SLOTS, Slots, Table

_RECORD = struct.Struct(f"=?dI{GROUPS}II")


class Example(Struct, frozen=True):
    is_spam: bool
    weight: float
    sizes: list[int]
    """Of the groups of `weighted`, which come first in `slots`. Whole words follow them."""
    slots: Slots


@dataclass(frozen=True, slots=True)
class Counts:
    """By whether the samples are spam. The table counts each as one, the rest by its weight."""

    table: Table
    messages: dict[bool, int]
    weighed: dict[bool, NDArray[np.float32]]
    weights: dict[bool, float]


@dataclass(frozen=True, slots=True)
class Examples:
    scratch: IO[bytes]
    left_out: Collection[int] = ()
    """The numbers of samples."""

    def add(self, sample: Sample, sizes: list[int], slots: Slots) -> None:
        record = _RECORD.pack(sample.is_spam, sample.weight, sample.number, *sizes, len(slots))
        self.scratch.write(record + slots.tobytes())

    def __iter__(self) -> Iterator[Example]:
        self.scratch.seek(0)
        while record := self.scratch.read(_RECORD.size):
            is_spam, weight, number, *sizes, length = _RECORD.unpack(record)
            slots = np.frombuffer(self.scratch.read(4 * length), np.uint32)
            if number not in self.left_out:
                yield Example(is_spam, weight, sizes, slots)

    def count(self) -> Counts:
        weighed = {is_spam: np.zeros(SLOTS, np.float32) for is_spam in (True, False)}
        counts = Counts(Table.empty(), {True: 0, False: 0}, weighed, {True: 0.0, False: 0.0})
        for example in self:
            counts.messages[example.is_spam] += 1
            counts.weights[example.is_spam] += example.weight
            slots = example.slots.astype(np.intp)
            np.add.at(counts.table.counts(example.is_spam), slots, np.uint32(1))
            np.add.at(weighed[example.is_spam], slots, np.float32(example.weight))
        return counts
