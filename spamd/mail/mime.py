"""Find the parts of a MIME body in one pass, however deep, unclosed or mislabelled."""

from collections.abc import Iterator

from cython import long
from msgspec import Struct

from spamd.mail.budget import Budget
from spamd.mail.canonical import Canonical
from spamd.mail.declaration import Declaration, Readings, read_declarations
from spamd.mail.headers import CONTENT_FIELDS, find_fields, skip_mbox_line
from spamd.mail.search import find

ENCODED = frozenset(("base64", "quoted-printable"))
EMBEDDED = ("message/rfc822", "message/global")
EPILOGUE = Declaration("multipart/epilogue")
OVERFLOW = Declaration("text/x-too-many-parts")
"""Stands for all that is left when the budget is spent, which is then read as plain text."""

_SAMPLED_PARTS = 2000
_SAMPLED_HEADER_BYTES = 500
_IN_A_DIGEST = [(b"content-type", b"message/rfc822")]


class Span(Struct, frozen=True, gc=False):
    """The content of one part under one reading, as offsets into `Canonical.data`."""

    declared: Declaration
    start: int
    stop: int
    alternative: int = 0
    """The number of the multipart/alternative that it lies in, or 0."""
    is_margin: bool = False
    """Whether it is what stands before a multipart's first part, or after its last."""
    is_header: bool = False
    """Whether it is the header of a forwarded message, whose parts follow."""


class _Multipart(Struct, frozen=True, gc=False):
    boundaries: set[bytes]
    alternative: int
    is_digest: bool


def find_parts(message: Canonical, budget: Budget, *, enter_messages: bool = True) -> list[Span]:
    readings = read_declarations(message.fields, budget)
    is_simple = len(readings) == 1 and readings[0].boundary is None and not _is_embedded(readings)
    if is_simple and not budget.is_spent:
        return [Span(readings[0], message.start, message.stop)]
    return _Walk(message, readings, budget, enter_messages).run()


class _Walk:
    """Stands at the start of one part's content. Open multiparts are a list, so depth is free."""

    def __init__(
        self, message: Canonical, readings: Readings, budget: Budget, enter_messages: bool
    ) -> None:
        self._budget = budget
        self._data = message.data
        self._stop = message.stop
        self._enter_messages = enter_messages
        self._readings = readings
        self._start = message.start
        self._spans: list[Span] = []
        self._open: list[_Multipart] = []
        self._depths: dict[bytes, list[int]] = {}  # where in `_open` each boundary stands
        self._read_as_whole = False

    def run(self) -> list[Span]:
        lines = _dashed_lines(self._data, self._start, self._stop)
        self._enter()
        for start, text, stop in lines:
            if not self._budget.spend(1):
                return self._overflow(max(start, self._start))
            closes = not self._depths.get(text)
            depths = self._depths.get(text.removesuffix(b"--") if closes else text)
            if not depths or start < self._start:  # a boundary with a colon looks like a header
                continue
            self._leave(start, text)
            self._close_from(depths[-1] + (not closes))
            if closes:
                self._readings, self._start = (EPILOGUE,), stop
            else:
                self._read_header(stop, in_digest=self._open[-1].is_digest)
                self._enter()
        self._leave(self._stop)
        return self._spans

    def _read_header(self, at: int, *, in_digest: bool = False) -> None:
        fields, self._start = find_fields(self._data, CONTENT_FIELDS, at, self._stop)
        self._budget.spend(4 + (self._start - at) // 50)
        if in_digest and self._start <= at + 1:  # it has no header
            fields = _IN_A_DIGEST
        self._readings = read_declarations(fields, self._budget)

    def _enter(self) -> None:
        while self._enter_messages and _is_embedded(self._readings) and not self._budget.is_spent:
            readings, header = self._readings, skip_mbox_line(self._data, self._start, self._stop)
            self._read_header(header)
            self._spans.append(Span(readings[0], header, self._start, is_header=True))
        boundaries = {each.boundary for each in self._readings if each.boundary is not None}
        if not boundaries:
            return
        for declared in self._readings:
            if declared.boundary is None:
                self._readings = tuple(each for each in self._readings if each is not declared)
                # Where such a part ends depends on the reading, so read on to the end, but once.
                if not self._read_as_whole:
                    self._read_as_whole = True
                    self._spans.append(Span(declared, self._start, self._stop))
        kind = self._readings[0].type
        # All parts of a mixed one are displayed, so none of them is an alternative to another.
        inherited = self._group() if kind == "multipart/related" else 0
        alternative = len(self._spans) + 1 if kind == "multipart/alternative" else inherited
        for boundary in boundaries:
            self._depths.setdefault(boundary, []).append(len(self._open))
        self._open.append(_Multipart(boundaries, alternative, kind == "multipart/digest"))

    def _leave(self, stop: int, delimiter: bytes | None = None) -> None:
        for declared in self._readings:
            is_margin = declared is EPILOGUE or (
                delimiter is not None and delimiter == declared.boundary
            )
            self._spans.append(Span(declared, self._start, stop, self._group(), is_margin))

    def _group(self) -> int:
        return self._open[-1].alternative if self._open else 0

    def _close_from(self, depth: int) -> None:
        while len(self._open) > depth:
            for boundary in self._open.pop().boundaries:
                self._depths[boundary].pop()

    def _overflow(self, start: int) -> list[Span]:
        self._leave(start)
        rest = Span(OVERFLOW, start, self._stop)
        return [*self._spans, rest, *_sample_encoded(self._data, start, self._stop, self._budget)]


def _sample_encoded(data: bytes, start: int, stop: int, budget: Budget) -> Iterator[Span]:
    """The encoded parts found at evenly spaced points, whatever the boundary.

    So a real part is found among any number of empty ones, unless they dwarf it in bytes too.
    """
    step = (stop - start) // _SAMPLED_PARTS + 1
    at = max(start - 1, 0)
    while at < stop:
        point = min(at + step, stop - 1)
        delimiter = data.rfind(b"\n--", at, min(point + 3, stop))
        following = find(data, b"\n--", point + 1, stop)
        at = stop if following < 0 else following
        if delimiter >= 0:
            head = data[delimiter : min(delimiter + _SAMPLED_HEADER_BYTES, at)]
            fields, content_start = find_fields(head, CONTENT_FIELDS, head.find(b"\n", 1) + 1)
            declared = read_declarations(fields, budget)[-1]
            if declared.encoding in ENCODED:
                yield Span(declared, delimiter + content_start, at)


def _is_embedded(readings: Readings) -> bool:
    return readings[0].type in EMBEDDED and all(
        each.type in EMBEDDED and each.encoding not in ENCODED for each in readings
    )


def _dashed_lines(data: bytes, start: long, stop: long) -> Iterator[tuple[int, bytes, int]]:
    """The start, text and end of each line that begins with two dashes. `start` begins a line."""
    line: long = start
    while line < stop:
        if not data.startswith(b"--", line, stop):
            line = find(data, b"\n--", line, stop) + 1
            if not line:
                return
        end: long = data.find(b"\n", line, stop) + 1 or stop
        yield line, data[line + 2 : end].rstrip(), end
        line = end
