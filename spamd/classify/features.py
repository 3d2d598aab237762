"""The features of the `weighted` classifier, in the groups of `table.GROUPS`, and their sums."""

from collections.abc import Sequence

from cython import long
from cython.cimports.libc.math import sqrt
from msgspec import Struct

from spamd.classify.grams import OPENING_GRAMS, gram_slots, marked_text
from spamd.classify.header_words import header_slots
from spamd.classify.identity import Identity, claim_slots, identity_of
from spamd.classify.layout import layout_slots
from spamd.classify.passages import Passage, worst_passage
from spamd.classify.readings import Sums
from spamd.classify.recipe import Recipe
from spamd.classify.shapes import OF_BODY, OF_SENDER, Measures, measure
from spamd.classify.sums import group_sums, lowest_distinct
from spamd.classify.table import GROUPS, HEADING, OPENING, SENDER, TEXT, Floats, Integers, Slots
from spamd.classify.view import View, view_of
from spamd.mail.message import Mail

MAX_GRAMS = 30_000
"""About 100 KB of prose. A longer text keeps the 4-grams with the lowest hashes, a sample that is
blind to position and to repetition."""
TEXT_GROUP = GROUPS.index(TEXT)
_TEXT_PADDING = 30


class Features(Struct, frozen=True, gc=False):
    groups: list[Slots]
    """None is empty. A slot may occur several times, and counts once."""
    text_slots: Slots
    """Those of all the text's 4-grams, in order."""
    # What they were made from.
    view: View
    marked_text: bytes
    identity: Identity
    of_sender: Measures
    of_body: Measures


class Weighed(Struct, frozen=True, gc=False):
    sums: Sums
    scales: list[float]
    """What a feature of each group counts."""
    passage: Passage


def features_of(mail: Mail, recipe: Recipe) -> Features:
    view = view_of(mail, recipe)
    identity, text = identity_of(view), marked_text(view.text)
    text_slots = gram_slots(text, TEXT)
    of_sender, of_body = measure(view, text)
    groups = [
        claim_slots(identity.of_headers, identity.sender),
        header_slots(view),
        gram_slots(marked_text(view.heading), HEADING),
        gram_slots(text, OPENING, OPENING_GRAMS),
        lowest_distinct(text_slots, MAX_GRAMS) if len(text_slots) > MAX_GRAMS else text_slots,
        claim_slots(identity.of_links, identity.sender),
        gram_slots(marked_text(view.short_sender), SENDER),
        layout_slots(view),
        OF_SENDER.slots(of_sender),
        OF_BODY.slots(of_body),
    ]
    return Features(groups, text_slots, view, text, identity, of_sender, of_body)


def weigh(groups: Sequence[Integers], text_slots: Integers, weights: Floats) -> Weighed:
    sums, scales = [], []
    total: float
    size: long
    for number, (total, size) in enumerate(group_sums(groups, weights)):
        scales.append(scale := group_scale(number, size))
        sums.append(total * scale)
    passage = worst_passage(text_slots, weights)
    sums.append(passage.score)
    return Weighed(sums, scales, passage)


def group_scale(group: long, size: long) -> float:
    """What each of a group's features counts, so that a long body cannot drown the headers.

    The text's fall faster than the square root: twice the words are not twice the evidence.
    """
    divisor: float = sqrt(size + _TEXT_PADDING if group == TEXT_GROUP else size)
    if group == TEXT_GROUP:
        divisor *= sqrt(divisor)
    return 1 / divisor
