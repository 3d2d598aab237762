"""Cut and prepend header lines on the bytes. Writing out a parsed message would break DKIM."""

import re
from collections.abc import Iterable
from functools import cache

from spamd.mail.headers import skip_mbox_line

_INDENT = re.compile(rb"(?:[ \t]|\r(?!\r?\n))")
"""Postfix makes a blank of a stray carriage return."""
BLANK_LINE = re.compile(rb"\n\r?\n")


def marked(
    raw: bytes, add: Iterable[tuple[str, str]], remove: tuple[str, ...]
) -> tuple[bytes, memoryview]:
    """The new beginning of the message, and the rest, which is not copied."""
    start = skip_mbox_line(raw)
    end = blank_line(raw, start)
    line_end = "\r\n" if raw.endswith(b"\r\n", start, raw.find(b"\n", start) + 1) else "\n"
    added = "".join([f"{name}: {value}{line_end}" for name, value in add])
    if _INDENT.match(raw, start):
        added += line_end  # as Postfix does, or that line would continue our last header
    kept = _fields_named(remove).sub(b"", b"\n" + raw[start:end])[1:]
    return b"".join((raw[:start], added.encode(), kept)), memoryview(raw)[end:]


def blank_line(raw: bytes, start: int = 0) -> int:
    """Where the first begins, or the length. Some readers take all before it for headers."""
    if raw.startswith((b"\n", b"\r\n"), start):
        return start
    found = BLANK_LINE.search(raw, start)
    return found.start() + 1 if found else len(raw)


@cache
def _fields_named(names: tuple[str, ...]) -> re.Pattern[bytes]:
    either = "|".join(map(re.escape, names)).encode()
    return re.compile(rb"\n(?i:%s)[ \t\r\0]*+:[^\n]*+(?>\n%s[^\n]*+)*+" % (either, _INDENT.pattern))
