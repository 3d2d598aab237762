"""A message cut down to a bounded size: its headers, its text with markup, its attachments' names.

Scoring reads nothing else, and the sample store keeps exactly this.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from spamd.mail.budget import Budget
from spamd.mail.canonical import Canonical, canonical
from spamd.mail.charsets import decode_words
from spamd.mail.declaration import Declaration
from spamd.mail.headers import STANDARD, Field, find_fields
from spamd.mail.mime import EMBEDDED, ENCODED, EPILOGUE, Span, find_parts
from spamd.mail.transfer import undo_transfer_encoding

MAX_TEXT_BYTES = 1 << 20
MAX_KEPT_PARTS = 500
MAX_KEPT_FIELDS = 500
MAX_FIELD_BYTES = 2000
_BLOCK_BYTES = 4096
_TEXTUAL = ("text/", "multipart/", "message/")
_NOT_BLANK = re.compile(rb"\S")
_FLOWED_BREAK = re.compile(rb"(?<!\n--) \r?\n ?")

Form = Literal["plain", "markup", "calendar", "message"]
_FORM_OF_TYPE: dict[str, Form] = {
    **dict.fromkeys(("text/html", "application/xhtml+xml", "image/svg+xml"), "markup"),
    **dict.fromkeys(("text/calendar", "application/ics"), "calendar"),
    **dict.fromkeys(EMBEDDED, "message"),
}
_FORM_OF_EXTENSION: dict[str, Form] = {
    **dict.fromkeys(("htm", "html", "shtml", "xhtml", "svg"), "markup"),
    "ics": "calendar",
    **dict.fromkeys(("eml", "mht", "mhtml"), "message"),
}


class Part(Struct, frozen=True, omit_defaults=True):
    type: str
    charset: str
    encoding: str
    filename: str
    alternative: int
    """The number of the multipart/alternative that it lies in, or 0."""
    content: bytes
    """Text in its own charset, with the transfer encoding undone. Empty if it is not read."""
    is_attached: bool = False

    @property
    def form(self) -> Form:
        """A click on a file opens it by its name, whatever its type."""
        if self.type in _FORM_OF_TYPE or (self.type.startswith("text/") and not self.is_attached):
            return _FORM_OF_TYPE.get(self.type, "plain")
        extension = self.filename.rstrip(". ").rpartition(".")[2].lower()
        return _FORM_OF_EXTENSION.get(extension, "plain")


class Outline(Struct, frozen=True):
    fields: list[Field]
    subject: str
    parts: list[Part]
    authentication: bytes = b""


class _Found(NamedTuple):
    part: Part
    """As yet without its content."""
    span: Span
    data: bytes
    """What the span lies in."""


def outline(message: Canonical, budget: Budget | None = None) -> Outline:
    found = _all_parts(message, budget or Budget())
    contents = _contents(found, [n for n, each in enumerate(found) if _is_shown(each)])
    if not contents:
        contents = _contents(found, [n for n, each in enumerate(found) if _may_be_text(each.span)])
    parts = [
        replace(each.part, content=contents[n]) if n in contents else each.part
        for n, each in enumerate(found)
        if n in contents or (n < MAX_KEPT_PARTS and each.span.declared is not EPILOGUE)
    ]
    return Outline(
        _bounded(message.fields), message.subject, parts, message.authentication[:MAX_FIELD_BYTES]
    )


def _all_parts(message: Canonical, budget: Budget) -> list[_Found]:
    """Its own, and then those of the messages that it carries as files, and so on."""
    found: list[_Found] = []
    messages = [message]
    for outer in messages:
        before = len(found)
        for span in find_parts(outer, budget):
            part = _part(span, span.alternative and before + span.alternative)
            if span.is_header:
                subject = _subject_in(outer.data[span.start : span.stop], budget)
                found.append(_forwarded(part, subject))
            elif part.form == "message" and (inner := _attached_message(outer.data, span, budget)):
                found.append(_forwarded(part, inner.subject))
                messages.append(inner)
            else:
                found.append(_Found(part, span, outer.data))
    return found


def _subject_in(header: bytes, budget: Budget) -> str:
    subject = b" ".join([value for _, value in find_fields(header, (b"subject",))[0]])
    subject = subject[:MAX_FIELD_BYTES]
    return decode_words(subject) if budget.spend(len(subject) // 2) else ""


def _forwarded(part: Part, subject: str) -> _Found:
    """The part that holds a message has that one's subject as its text."""
    content = subject.encode()
    return _Found(part, Span(Declaration(part.type), 0, len(content), is_header=True), content)


def _attached_message(data: bytes, span: Span, budget: Budget) -> Canonical | None:
    content = memoryview(data)[span.start : span.stop][: 2 * MAX_TEXT_BYTES]
    if not budget.spend(100 + len(content) // 100):
        return None
    inner = canonical(b"".join(undo_transfer_encoding(content, span.declared.encoding)).lstrip())
    budget.spend(len(inner.fields) + len(inner.subject))
    return inner


def _part(span: Span, alternative: int) -> Part:
    declared = span.declared
    return Part(
        declared.type,
        declared.charset,
        declared.encoding,
        filename=decode_words(declared.filename) if declared.filename else "",
        alternative=alternative,
        content=b"",
        is_attached=declared.attached,
    )


def _bounded(fields: list[Field]) -> list[Field]:
    if len(fields) > MAX_KEPT_FIELDS:
        late = {name: value for name, value in fields[MAX_KEPT_FIELDS:] if name in STANDARD}
        fields = [*fields[:MAX_KEPT_FIELDS], *late.items()]
    return [
        field if len(field[1]) <= MAX_FIELD_BYTES else (field[0], field[1][:MAX_FIELD_BYTES])
        for field in fields
    ]


def _is_shown(found: _Found) -> bool:
    """Whether a mail reader displays it as text, at once or with one click."""
    span, declared = found.span, found.span.declared
    if span.is_margin:
        return False
    if span.is_header or found.part.form in ("markup", "calendar"):
        return True
    # A multipart is here if it cannot be split, and a reader then displays it whole.
    return declared.type.startswith(_TEXTUAL) and not declared.attached


def _may_be_text(span: Span) -> bool:
    """Where to look in mail that shows no text: text attachments, preambles, unencoded parts."""
    declared = span.declared
    return declared.type.startswith(_TEXTUAL) or (
        declared.encoding not in ENCODED and declared.encoding != "binary"
    )


def _contents(found: list[_Found], chosen: list[int]) -> dict[int, bytes]:
    """The chosen parts that hold anything, each within its share of `MAX_TEXT_BYTES`.

    Short parts are kept whole and long ones share the rest, so no part crowds out another.
    """
    spans = [each.span for each in found]
    chosen = [n for n in chosen if _NOT_BLANK.search(found[n].data, spans[n].start, spans[n].stop)]
    shortest_first = sorted(chosen, key=lambda n: spans[n].stop - spans[n].start)[-MAX_KEPT_PARTS:]
    contents = {}
    room = MAX_TEXT_BYTES
    for done, n in enumerate(shortest_first):
        span = spans[n]
        encoded = memoryview(found[n].data)[span.start : span.stop]
        pieces = undo_transfer_encoding(encoded, span.declared.encoding)
        content = _shortened(pieces, room // (len(shortest_first) - done))
        if span.declared.joins_lines:
            content = _FLOWED_BREAK.sub(b"", content)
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
