"""A message cut down to a bounded size: its headers, its text with markup, its attachments' names.

Scoring reads nothing else, and the sample store keeps exactly this.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import Struct

from spamd.mail.budget import Budget
from spamd.mail.canonical import Canonical
from spamd.mail.decoding import decode_words, undo_transfer_encoding
from spamd.mail.headers import STANDARD, Field
from spamd.mail.mime import ENCODED, EPILOGUE, Span, find_parts

MAX_TEXT_BYTES = 1 << 20
MAX_KEPT_PARTS = 500
MAX_KEPT_FIELDS = 500
MAX_FIELD_BYTES = 2000
_BLOCK_BYTES = 4096
_TEXTUAL = ("text/", "multipart/", "message/")
_NOT_BLANK = re.compile(rb"\S")


class Part(Struct, frozen=True):
    type: str
    charset: str
    encoding: str
    filename: str
    alternative: int
    """The number of the multipart/alternative that it lies in, or 0."""
    content: bytes
    """Text in its own charset, with the transfer encoding undone. Empty for an attachment."""


class Outline(Struct, frozen=True):
    fields: list[Field]
    subject: str
    parts: list[Part]
    authentication: bytes = b""


def outline(message: Canonical, budget: Budget | None = None) -> Outline:
    data = memoryview(message.data)
    spans = find_parts(message, budget or Budget())
    contents = _contents(data, spans, [n for n, span in enumerate(spans) if _is_shown(span)])
    if not contents:
        contents = _contents(data, spans, [n for n, span in enumerate(spans) if _may_be_text(span)])
    parts = [
        _part(span, contents.get(n, b""))
        for n, span in enumerate(spans)
        if n in contents or (n < MAX_KEPT_PARTS and span.declared is not EPILOGUE)
    ]
    return Outline(
        _bounded(message.fields), message.subject, parts, message.authentication[:MAX_FIELD_BYTES]
    )


def _part(span: Span, content: bytes) -> Part:
    declared = span.declared
    filename = decode_words(declared.filename) if declared.filename else ""
    return Part(
        declared.type, declared.charset, declared.encoding, filename, span.alternative, content
    )


def _bounded(fields: list[Field]) -> list[Field]:
    if len(fields) > MAX_KEPT_FIELDS:
        late = {name: value for name, value in fields[MAX_KEPT_FIELDS:] if name in STANDARD}
        fields = [*fields[:MAX_KEPT_FIELDS], *late.items()]
    return [
        field if len(field[1]) <= MAX_FIELD_BYTES else (field[0], field[1][:MAX_FIELD_BYTES])
        for field in fields
    ]


def _is_shown(span: Span) -> bool:
    """Whether a mail reader displays the part as text. It does so with what it cannot split."""
    declared = span.declared
    if declared.attached or span.is_margin:
        return False
    return declared.type.startswith(_TEXTUAL)


def _may_be_text(span: Span) -> bool:
    """Where to look in mail that shows no text: text attachments, preambles, unencoded parts."""
    declared = span.declared
    return declared.type.startswith(_TEXTUAL) or (
        declared.encoding not in ENCODED and declared.encoding != "binary"
    )


def _contents(data: memoryview, spans: list[Span], chosen: list[int]) -> dict[int, bytes]:
    """The chosen parts that hold anything, each within its share of `MAX_TEXT_BYTES`.

    Short parts are kept whole and long ones share the rest, so no part crowds out another.
    """
    chosen = [n for n in chosen if _NOT_BLANK.search(data, spans[n].start, spans[n].stop)]
    shortest_first = sorted(chosen, key=lambda n: spans[n].stop - spans[n].start)[-MAX_KEPT_PARTS:]
    contents = {}
    room = MAX_TEXT_BYTES
    for done, n in enumerate(shortest_first):
        span = spans[n]
        pieces = undo_transfer_encoding(data[span.start : span.stop], span.declared.encoding)
        content = _shortened(pieces, room // (len(shortest_first) - done))
        if content and not content.isspace():
            contents[n] = content
            room -= len(content)
    return contents


def _shortened(pieces: Iterator[bytes], limit: int) -> bytes:
    """At most `limit` bytes: drop repeated blocks, which are padding, then the middle.

    Cuts fall on even offsets, for UTF-16.
    """
    content = b""
    while len(content) <= limit:
        if (piece := next(pieces, None)) is None:
            return content
        content += piece
    half = limit // 4 * 2
    kept = bytearray()
    for block in _distinct_blocks(chain([content], pieces)):
        kept += block
        if len(kept) > 2 * limit:
            del kept[half : (len(kept) - limit) // 2 * 2]
    if len(kept) > limit:
        del kept[half : (len(kept) - half + 1) // 2 * 2]
    return bytes(kept)


def _distinct_blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    seen = set()
    rest = b""
    for piece in pieces:
        text = rest + piece
        whole = len(text) - len(text) % _BLOCK_BYTES
        for block in (text[at : at + _BLOCK_BYTES] for at in range(0, whole, _BLOCK_BYTES)):
            if hash(block) not in seen:
                seen.add(hash(block))
                yield block
        rest = text[whole:]
    yield rest
