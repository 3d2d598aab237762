"""Find the parts of a MIME body in one pass, however deep, unclosed or mislabelled.

There is no recursion: a line is a delimiter if any multipart so far has declared it. That makes
depth free, and closes open parts at the next outer delimiter or at the end.
"""

from collections.abc import Iterator

from msgspec import Struct

from spamd.mail.declaration import Declaration, read_declaration
from spamd.mail.headers import essential_fields, header_bounds, skip_mbox_line

MAX_PARTS = 12_000
MAX_PART_HEADER_BYTES = 2 << 20
MAX_DASHED_LINES = 100_000
ENCODED = frozenset(("base64", "quoted-printable"))
EPILOGUE = Declaration(("multipart/epilogue",))
OVERFLOW = Declaration(("text/x-too-many-parts",))
"""Stands for everything past the limits, which is then read as plain text."""

_SAMPLED_PARTS = 2000
_SAMPLED_HEADER_BYTES = 500
_WINDOW_BYTES = 16 << 10
_EMBEDDED = (("message/rfc822",), ("message/global",))


class Span(Struct, frozen=True):
    """The content of one part, as offsets into the body."""

    declared: Declaration
    start: int
    stop: int
    alternative: bool = False
    """Whether its parent is a multipart/alternative."""
    is_margin: bool = False
    """Whether it is what stands before a multipart's first part, or after its last."""


def find_parts(declared: Declaration, body: bytes) -> list[Span]:
    """Every part of a body whose own headers say `declared`, in order."""
    if not declared.boundaries and not _is_embedded(declared):
        return [Span(declared, 0, len(body))]

    spans: list[Span] = []
    in_alternative: dict[bytes, bool] = {}  # by boundary
    declarations: dict[bytes, Declaration] = {}  # by header block: padding repeats itself
    lines = enumerate(_dashed_lines(body))
    start, alternative, header_bytes = 0, False, 0

    def read_header(at: int) -> tuple[Declaration, int]:
        nonlocal header_bytes
        end, content_start = header_bounds(body, at)
        block = body[at:end]
        header_bytes += len(block)
        if block not in declarations:
            declarations[block] = read_declaration(essential_fields(block))
        return declarations[block], content_start

    while len(spans) < MAX_PARTS and header_bytes < MAX_PART_HEADER_BYTES:
        if _is_embedded(declared):
            spans.append(Span(declared, start, start, alternative))
            declared, start = read_header(skip_mbox_line(body, start))
            continue
        for boundary in declared.boundaries:
            in_alternative[boundary] = "multipart/alternative" in declared.types
        for count, (line_start, text, line_stop) in lines:  # noqa: B007 - used after the loop
            closes = text.endswith(b"--") and text[:-2] in in_alternative
            is_delimiter = line_start >= start and (closes or text in in_alternative)
            if is_delimiter or count >= MAX_DASHED_LINES:
                break
        else:
            return [*spans, Span(declared, start, len(body), alternative, declared is EPILOGUE)]
        is_margin = declared is EPILOGUE or text in declared.boundaries
        spans.append(Span(declared, start, line_start, alternative, is_margin))
        start = line_stop
        if count >= MAX_DASHED_LINES:
            break
        declared, start = read_header(start) if text in in_alternative else (EPILOGUE, start)
        alternative = in_alternative.get(text, False)
    return [*spans, Span(OVERFLOW, start, len(body)), *_sample_encoded(body, spans[-1].stop)]


def _sample_encoded(body: bytes, start: int) -> Iterator[Span]:
    """Past the limits: the encoded parts found at evenly spaced points, whatever the boundary.

    So a real part is found among any number of empty ones, unless they dwarf it in bytes too.
    """
    step = (len(body) - start) // _SAMPLED_PARTS + 1
    at = max(start - 1, 0)
    while at < len(body):
        point = min(at + step, len(body) - 1)
        delimiter = body.rfind(b"\n--", at, point + 3)
        stop = body.find(b"\n--", point + 1)
        at = len(body) if stop < 0 else stop
        if delimiter >= 0:
            head = body[delimiter : min(delimiter + _SAMPLED_HEADER_BYTES, at)]
            end, content_start = header_bounds(head, head.find(b"\n", 1) + 1)
            declared = read_declaration(essential_fields(head[:end]))
            if declared.encoding in ENCODED:
                yield Span(declared, delimiter + content_start, at)


def _is_embedded(declared: Declaration) -> bool:
    return declared.types in _EMBEDDED and declared.encoding not in ENCODED


def _dashed_lines(body: bytes) -> Iterator[tuple[int, bytes, int]]:
    """The start, text and end of each line that begins with two dashes."""
    dash = 0
    # Base64 has no dash, and the search for one byte passes an attachment at memory speed.
    while (dash := body.find(b"-", dash)) >= 0:
        if dash or not body.startswith(b"--"):
            window = dash + _WINDOW_BYTES
            dash = body.find(b"\n--", max(dash - 1, 0), window + 2) + 1
            if not dash:
                dash = window
                continue
        stop = body.find(b"\n", dash) + 1 or len(body)
        yield dash, body[dash + 2 : stop].rstrip(), stop
        dash = stop
