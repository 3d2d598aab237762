"""Coarse measures of the sender's address and of the body. They carry over to new senders.

Each measure has a feature for each of its steps, which says on which side of the step it lies.
"""

import re
import string
from array import array
from collections.abc import Sequence

import cython
from cython import long, size_t, uchar

from spamd.classify.folding import folded_text
from spamd.classify.identity import organisation_of
from spamd.classify.table import BODY_SHAPE, SENDER_SHAPE, Slots
from spamd.classify.view import HEADING_CHARS, View

if cython.compiled:
    Output = cython.typedef(uchar[::1])
else:
    from builtins import bytearray as Output  # noqa: N812

_NAME_WORD = re.compile(r"\w{3,}")
_NO_LETTERS = (string.punctuation + " ").encode()
_IS_LETTER = cython.declare(bytes, bytes(byte not in _NO_LETTERS for byte in range(256)))
_DIGITS = frozenset(string.digits)

Measures = tuple[int, ...]


class Shape:
    def __init__(self, region: range, steps: dict[str, Sequence[int]]) -> None:
        """`steps` are by the name of each measure."""
        self._first_slot = region.start
        self._names = list(steps)
        self._steps = [tuple(each) for each in steps.values()]

    def slots(self, values: Measures) -> Slots:
        slots = []
        below: long = self._first_slot
        all_steps: list[tuple[int, ...]] = self._steps
        for number in range(len(values)):
            value: long = values[number]
            step: long
            for step in all_steps[number]:
                slots.append(below + (value >= step))
                below += 2
        return array("I", slots)

    def phrases(self, values: Measures) -> list[tuple[str, int]]:
        """Each measure with its value, and the number of its slots."""
        return [
            (f"{name}: {_shown(value)}", len(steps))
            for name, steps, value in zip(self._names, self._steps, values, strict=True)
        ]

    def names(self, values: Measures) -> list[str]:
        """What each slot stands for."""
        return [
            f"{name}: {_side(value, step)}"
            for name, steps, value in zip(self._names, self._steps, values, strict=True)
            for step in steps
        ]


def _shown(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else f"{value:,}"


def _side(value: int | bool, step: int) -> str:
    if isinstance(value, bool):
        return _shown(value)
    return f"{step:,} or more" if value >= step else f"under {step:,}"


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


def measure(view: View, marked_text: bytes) -> tuple[Measures, Measures]:
    """The values for `OF_SENDER`, and those for `OF_BODY`."""
    name, _, address = view.sender.rpartition("<")
    name = folded_text(name[:HEADING_CHARS])
    user, _, domain = address[-2 * HEADING_CHARS :].strip("> ").lower().rpartition("@")
    organisation = organisation_of(domain)
    own_name = organisation.partition(".")[0]
    letters = _letters(own_name.encode())
    mentions = _letters(marked_text).count(letters) if letters else 0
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
        sum([len(part.content) for part in view.parts]),
        len(marked_text),
        sum([page.images for page in view.pages]),
        sum([page.anchors for page in view.pages]),
        len(view.link_hosts),
        mentions,
    )
    return of_sender, of_body


def _letters(text: bytes) -> bytes:
    """So that "Corner Shop" names corner-shop.example."""
    letters = bytearray(len(text) + 1)
    output: Output = letters
    is_letter = _IS_LETTER
    size: size_t = 0
    byte: uchar
    for byte in text:
        output[size] = byte
        size += is_letter[byte]
    return bytes(letters[:size])
