"""The words of a message's markup. A mailing service's templates differ from a spammer's kit."""

import string

from spamd.classify.table import LAYOUT, Slots
from spamd.classify.view import View
from spamd.classify.words import word_slots

_MAX_BYTES = 64 << 10
_LETTERS = string.ascii_letters + "-"
_WORD_LETTERS = bytes(ord(c.lower() if c in _LETTERS else " ") for c in map(chr, range(256)))


def layout_slots(view: View) -> Slots:
    """All mail has the last one, since no group may be empty."""
    slots = word_slots(_words(view), LAYOUT)
    slots.append(LAYOUT.start)
    return slots


def layout_phrase(view: View) -> str:
    return "its tags and styles" if view.pages else "no HTML"


def layout_names(view: View) -> list[str]:
    """What each of its slots stands for."""
    return [f"markup: {word}" for word in (*_words(view).decode().split(), "any or none")]


def _words(view: View) -> bytes:
    return b" ".join([page.layout for page in view.pages])[:_MAX_BYTES].translate(_WORD_LETTERS)
