"""The table of hashed features that both classifiers fill."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Slots = NDArray[np.uint32]

# Each group of features has its own region, so a sorted list of slots is also sorted by group,
# and the many rare header words cannot blur the counts of the text.
IDENTITY = range(1 << 19)
HEADERS = range(IDENTITY.stop, IDENTITY.stop + (1 << 20))
HEADING = range(HEADERS.stop, HEADERS.stop + (1 << 18))
OPENING = range(HEADING.stop, HEADING.stop + (1 << 19))
TEXT = range(OPENING.stop, OPENING.stop + (1 << 21))
LINKS = range(TEXT.stop, TEXT.stop + (1 << 18))
SENDER = range(LINKS.stop, LINKS.stop + (1 << 17))
LAYOUT = range(SENDER.stop, SENDER.stop + (1 << 16))
SENDER_SHAPE = range(LAYOUT.stop, LAYOUT.stop + (1 << 15))
BODY_SHAPE = range(SENDER_SHAPE.stop, SENDER_SHAPE.stop + (1 << 15))
GROUPS = (
    IDENTITY, HEADERS, HEADING, OPENING, TEXT, LINKS, SENDER, LAYOUT, SENDER_SHAPE, BODY_SHAPE
)  # fmt: skip
WORDS = range(BODY_SHAPE.stop, BODY_SHAPE.stop + (1 << 19))
SLOTS = WORDS.stop

ASPECTS = (
    (IDENTITY, HEADERS, HEADING, SENDER, SENDER_SHAPE),
    (OPENING, TEXT, LINKS),
    (LAYOUT, BODY_SHAPE),
)
"""The headers, the text with its links, and the layout. Each learns nearly by itself."""
ASPECT_OF_GROUP = [next(n for n, own in enumerate(ASPECTS) if group in own) for group in GROUPS]


@dataclass(frozen=True, slots=True)
class Table:
    weights: NDArray[np.float32]
    spam: NDArray[np.uint32]
    ham: NDArray[np.uint32]

    @classmethod
    def empty(cls) -> Self:
        return cls(
            np.zeros(SLOTS, np.float32), np.zeros(SLOTS, np.uint32), np.zeros(SLOTS, np.uint32)
        )

    def counts(self, is_spam: bool) -> NDArray[np.uint32]:
        return self.spam if is_spam else self.ham


def distinct(slots: Slots) -> Slots:
    """`np.unique`, several times faster. Sorts `slots` in place."""
    slots.sort()
    first = np.empty(len(slots), np.bool_)
    first[:1] = True
    np.not_equal(slots[1:], slots[:-1], out=first[1:])
    return slots.compress(first)
