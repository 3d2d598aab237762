"""The words of a message's markup. A mailing service's templates differ from a spammer's kit."""

import string
from collections.abc import Iterator
from itertools import chain

from spamd.classify.table import LAYOUT, Slots
from spamd.classify.view import View
from spamd.classify.words import hashed_slots

_MAX_CHARS = 64 << 10
_LETTERS = string.ascii_letters + "-"
_WORD_LETTERS = bytes(ord(c.lower() if c in _LETTERS else " ") for c in map(chr, range(256)))


def layout_slots(bases: Slots, views: list[View]) -> Slots:
    """The slots of each message's markup, each added to its base."""
    words = list(map(_words, views))
    return hashed_slots(chain(*words), LAYOUT) + bases.repeat(list(map(len, words)))


def named_layout_slots(view: View) -> Iterator[tuple[str, str, int]]:
    """The slots of one message, each with its phrase and what it stands for."""
    words = sorted(_words(view))
    phrase = "its tags and styles" if view.pages else "no HTML"
    for word, slot in zip(words, hashed_slots(words, LAYOUT).tolist(), strict=True):
        yield phrase, f"markup: {word.decode() or 'any or none'}", slot


def _words(view: View) -> set[bytes]:
    """With an empty one, since no group may be empty."""
    layout = " ".join([page.layout for page in view.pages])[:_MAX_CHARS]
    return {b"", *layout.encode().translate(_WORD_LETTERS).split()}
