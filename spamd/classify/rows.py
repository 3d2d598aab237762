"""A `weighted` score as rows that add up to it: sentences, header fields, domains and measures."""

from collections.abc import Sequence
from typing import Literal, Protocol, TypeVar

from cython import long
from msgspec import Struct

from spamd.classify.header_words import field_phrase, header_phrases
from spamd.classify.identity import claim_phrases
from spamd.classify.layout import layout_phrase
from spamd.classify.sentences import sentence_ends
from spamd.classify.shapes import OF_BODY, OF_SENDER
from spamd.classify.shares import Sharing, by_piece, by_run
from spamd.classify.table import (
    BODY_SHAPE,
    GROUPS,
    HEADERS,
    HEADING,
    IDENTITY,
    LAYOUT,
    LINKS,
    SENDER,
    SENDER_SHAPE,
    TEXT,
)
from spamd.classify.view import HEADING_CHARS

MAX_EXPLAINED_BYTES = 100_000
REST_OF_THE_TEXT = "the rest of the text"
_NOTABLE = 0.005

Group = Literal["text", "sender", "headers", "links", "layout", "base"]


class Row(Struct, frozen=True, gc=False):
    group: Group
    text: str
    log_odds: float
    stop: int = 0
    """Where it ends: among the slots of its region, or among the bytes of its text."""


class Rows(Struct, frozen=True, gc=False):
    base: list[Row]
    by_region: dict[range, list[Row]]
    """Those of each region that the reading takes, in the message's order."""


class _Scored(Protocol):
    @property
    def log_odds(self) -> float: ...


Scored = TypeVar("Scored", bound=_Scored)


def rows_of(sharing: Sharing, log_odds: float) -> Rows:
    reading = sharing.reading
    base = [Row("base", "the prior", reading.offset)]
    if caution := log_odds - reading.evidence(sharing.weighed.sums):
        base.append(Row("base", "caution with high scores", caution))
    by_region = {
        region: _named_rows(sharing, region)
        for region in (HEADERS, IDENTITY, LINKS, SENDER_SHAPE, LAYOUT, BODY_SHAPE)
        if sharing.reads(region)
    }
    by_region |= {
        region: _heading_rows(sharing, region)
        for region in (HEADING, SENDER)
        if sharing.reads(region)
    }
    return Rows(base, by_region | {TEXT: _text_rows(sharing)})


def merged(rows: Rows) -> list[Row]:
    """Those that read alike are one. The most like spam comes first."""
    totals: dict[tuple[Group, str], float] = {}
    for some in (rows.base, *rows.by_region.values()):
        for row in some:
            key = row.group, row.text
            totals[key] = totals.get(key, 0) + row.log_odds
    order = sorted(totals, key=totals.__getitem__, reverse=True)
    return [Row(key[0], key[1], totals[key]) for key in order]


def strongest(rows: Sequence[Scored], count: int) -> list[Scored]:
    """Of rows in the order of `merged`, so many that speak for spam, and as many for ham."""
    return [
        *[each for each in rows[:count] if each.log_odds >= _NOTABLE],
        *[each for each in rows[max(len(rows) - count, 0) :] if each.log_odds <= -_NOTABLE],
    ]


def _named_rows(sharing: Sharing, region: range) -> list[Row]:
    features = sharing.features
    group: Group
    if region is HEADERS:
        group, phrases = "headers", header_phrases(features.view)
    elif region is IDENTITY:
        group, phrases = "sender", claim_phrases(features.identity.of_headers)
    elif region is LINKS:
        group, phrases = "links", claim_phrases(features.identity.of_links)
    elif region is SENDER_SHAPE:
        group, phrases = "sender", OF_SENDER.phrases(features.of_sender)
    elif region is BODY_SHAPE:
        group, phrases = "layout", OF_BODY.phrases(features.of_body)
    else:
        size = len(features.groups[GROUPS.index(LAYOUT)])
        group, phrases = "layout", [(layout_phrase(features.view), size)]
    sums = by_run(sharing.of_group(region), [size for _, size in phrases])
    rows = []
    stop: long = 0
    for number in range(len(phrases)):
        stop += phrases[number][1]
        rows.append(Row(group, phrases[number][0], sums[number], stop))
    return rows


def _heading_rows(sharing: Sharing, region: range) -> list[Row]:
    view = sharing.features.view
    text = view.heading if region is HEADING else view.short_sender
    ends = {field_phrase("from", view.sender[:HEADING_CHARS]): len(text)}
    if region is HEADING:
        subject = field_phrase("subject", view.subject[:HEADING_CHARS])
        ends = {subject: len(text) - len(view.short_sender), **ends}
    sums = by_piece(sharing.of_group(region), text, list(ends.values()))
    return [
        Row("headers", phrase, total, stop)
        for (phrase, stop), total in zip(ends.items(), sums, strict=True)
    ]


def _text_rows(sharing: Sharing) -> list[Row]:
    view = sharing.features.view
    text: bytes = view.text
    shown: long = min(len(text), MAX_EXPLAINED_BYTES)
    while shown < len(text) and text[shown] & 0xC0 == 0x80:  # inside a character
        shown += 1
    subject_end: long = len(view.subject.encode()) + 1 if view.subject else 0
    ends: list[int] = sentence_ends(text, 0, min(subject_end, shown)) if subject_end else []
    if subject_end < shown:
        ends += sentence_ends(text, subject_end, shown)
    has_rest = shown < len(text)
    sums = by_piece(sharing.of_group(TEXT), text, ends + [len(text)] * has_rest)
    rows = []
    start: long = 0
    for number in range(len(ends)):
        stop: long = ends[number]
        sentence = " ".join(text[start:stop].decode().split())
        rows.append(Row("text", sentence or "no text", sums[number], stop))
        start = stop
    if has_rest:
        rows.append(Row("text", REST_OF_THE_TEXT, sums[-1], len(text)))
    return rows
