"""The table of hashed features that both classifiers fill."""

from array import array
from typing import Any, TypeAlias

from msgspec import Struct

Slots: TypeAlias = "array[int]"
"""Of unsigned 32-bit numbers."""
# What mypy and the interpreter take for the array types of compiled modules.
Integers: TypeAlias = "array[int] | memoryview[int]"
Floats: TypeAlias = "array[float] | memoryview[Any]"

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
REGION_MASK = len(TEXT) - 1
"""No region is larger than the text's, so these bits tell any region's slots apart."""

ASPECTS = (
    (IDENTITY, HEADERS, HEADING, SENDER, SENDER_SHAPE),
    (OPENING, TEXT, LINKS),
    (LAYOUT, BODY_SHAPE),
)
"""The headers, the text with its links, and the layout. Each learns nearly by itself."""
ASPECT_OF_GROUP = [next(n for n, own in enumerate(ASPECTS) if group in own) for group in GROUPS]


_ONE_SLOT = array("I", [0])


class Table(Struct, frozen=True):
    """Columns with a number for each slot. The counts are empty where they have not been mapped."""

    weights: "memoryview[Any]"
    spam: "memoryview[int]"
    ham: "memoryview[int]"


def new_slots(count: int) -> Slots:
    return _ONE_SLOT * count
