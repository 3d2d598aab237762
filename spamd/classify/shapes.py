"""Coarse measures of the sender's address and of the body. They carry over to new senders.

Each measure has a feature for each of its steps, which says on which side of the step it lies.
"""

import re
import string
from collections.abc import Iterator, Sequence

import numpy as np

from spamd.classify.folding import folded
from spamd.classify.identity import organisation_of
from spamd.classify.table import BODY_SHAPE, SENDER_SHAPE, Slots
from spamd.classify.view import HEADING_CHARS, View

_NAME_WORD = re.compile(r"\w{3,}")
_NO_LETTERS = (string.punctuation + " ").encode()
_DIGITS = frozenset(string.digits)


class Shape:
    def __init__(self, region: range, measures: dict[str, Sequence[int]]) -> None:
        self._names = list(measures)
        self._owners = np.arange(len(measures)).repeat(list(map(len, measures.values())))
        self._steps = np.concatenate(list(measures.values()))
        self._slots_below = region.start + 2 * np.arange(len(self._steps), dtype=np.uint32)

    def slots(self, values: Sequence[Sequence[int]]) -> Slots:
        """A row for each message's values."""
        slots: Slots = self._slots_below + (np.array(values)[:, self._owners] >= self._steps)
        return slots

    def named_slots(self, values: Sequence[int]) -> Iterator[tuple[str, str, int]]:
        """Each with its measure and value, and with what the slot itself stands for."""
        slots = self.slots([values])[0].tolist()
        for owner, step, slot in zip(
            self._owners.tolist(), self._steps.tolist(), slots, strict=True
        ):
            name, value = self._names[owner], values[owner]
            if isinstance(value, bool):
                phrase = part = f"{name}: {'yes' if value else 'no'}"
            else:
                side = f"{step:,} or more" if value >= step else f"under {step:,}"
                phrase, part = f"{name}: {value:,}", f"{name}: {side}"
            yield phrase, part, slot


OF_SENDER = Shape(
    SENDER_SHAPE,
    {
        "letters in the domain's name": (5, 8, 11, 16),
        "subdomains": (1, 2),
        "letters before the @": (4, 8, 16, 32),
        "digits in the domain's name": (1,),
        "digits before the @": (1,),
        "a word of the display name is in the domain": (1,),
        "the domain's name is in the display name": (1,),
        "times that the text names the domain": (1, 2),
    },
)
OF_BODY = Shape(
    BODY_SHAPE,
    {
        "bytes of the body, with markup": [1 << power for power in range(9, 18)],
        "bytes of subject and text": [1 << power for power in range(7, 14)],
        "images": (1, 2, 4, 8, 16),
        "links": (1, 2, 4, 8, 16, 32),
        "hosts that it links to": (1, 2, 4, 8),
        # Here too, and twice over: under copied headers, the content seldom names the sender.
        "times that the text names the domain": (1, 1, 2, 2, 4, 4),
    },
)


def measure(view: View, folded_text: bytes) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The values for `OF_SENDER`, and those for `OF_BODY`."""
    name, _, address = view.sender.rpartition("<")
    name = folded(name[:HEADING_CHARS])
    user, _, domain = address[-2 * HEADING_CHARS :].strip("> ").lower().rpartition("@")
    organisation = organisation_of(domain)
    own_name = organisation.partition(".")[0]
    letters = _letters(own_name.encode())
    mentions = _letters(folded_text).count(letters) if letters else 0
    of_sender = (
        len(own_name),
        domain.count(".") - organisation.count("."),
        len(user),
        not _DIGITS.isdisjoint(own_name),
        not _DIGITS.isdisjoint(user),
        any(word in own_name for word in _NAME_WORD.findall(name)),
        bool(letters) and letters in _letters(name.encode()),
        mentions,
    )
    of_body = (
        sum(len(part.content) for part in view.parts),
        len(folded_text),
        sum(page.images for page in view.pages),
        sum(page.anchors for page in view.pages),
        len(view.link_hosts),
        mentions,
    )
    return of_sender, of_body


def _letters(text: bytes) -> bytes:
    """So that "Corner Shop" names corner-shop.example."""
    return text.translate(None, _NO_LETTERS)
