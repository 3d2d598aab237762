"""The features of all samples, kept in a scratch file so that memory does not grow with them."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Self

from msgspec import Struct
from xxhash import xxh3_64_digest

from spamd.classify.model import Sample
from spamd.classify.numbering import Numbering
from spamd.classify.table import Integers


class Extract(Struct, frozen=True, gc=False):
    """What is learnt of a sample."""

    number: int
    is_spam: bool
    weight: float
    doubt: float
    sizes: list[int]
    """Of the groups of `weighted`, which come first in `slots`. Whole words follow them."""
    packed_slots: bytes
    text: bytes
    """Folded and marked. Which of its passages is the worst depends on the weights."""

    @classmethod
    def of(cls, sample: Sample, sizes: list[int], slots: bytes, text: bytes = b"") -> Self:
        return cls(sample.number, sample.is_spam, sample.weight, sample.doubt, sizes, slots, text)

    @property
    def slots(self) -> Integers:
        return memoryview(self.packed_slots).cast("I")


class Example(Struct, frozen=True, gc=False):
    """An extract, but for what lies in the scratch file: its numbered features, then its text."""

    number: int
    is_spam: bool
    weight: float
    doubt: float
    sizes: list[int]
    offset: int
    """Also tells it from the others."""
    feature_bytes: int
    text_bytes: int
    digest: bytes


@dataclass(frozen=True, slots=True)
class Examples:
    scratch: IO[bytes]
    all: list[Example] = field(default_factory=list)
    numbering: Numbering = field(default_factory=Numbering)

    def add(self, extract: Extract) -> None:
        last = self.all[-1] if self.all else None
        example = Example(
            number=extract.number,
            is_spam=extract.is_spam,
            weight=extract.weight,
            doubt=extract.doubt,
            sizes=extract.sizes,
            offset=last.offset + last.feature_bytes + last.text_bytes if last else 0,
            feature_bytes=len(extract.packed_slots),
            text_bytes=len(extract.text),
            digest=xxh3_64_digest(extract.packed_slots),
        )
        self.all.append(example)
        self.scratch.write(self.numbering.numbers(extract.slots))
        self.scratch.write(extract.text)

    def features(self, example: Example) -> Integers:
        """By their numbers."""
        packed = os.pread(self.scratch.fileno(), example.feature_bytes, example.offset)
        return memoryview(packed).cast("I")

    def text(self, example: Example) -> bytes:
        start = example.offset + example.feature_bytes
        return os.pread(self.scratch.fileno(), example.text_bytes, start)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.all)

    def without(self, numbers: Collection[int]) -> "Examples":
        return replace(self, all=[each for each in self.all if each.number not in numbers])

    def shuffled(self, seed: int) -> "Examples":
        """By their features alone, so that one more sample leaves the rest in their order."""
        return replace(self, all=sorted(self.all, key=lambda e: xxh3_64_digest(e.digest, seed)))
