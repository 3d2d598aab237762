"""Cut and prepend header lines on the bytes. Writing out a parsed message would break DKIM."""

import re
from collections.abc import Iterable
from functools import cache

from spamd.mail.headers import skip_mbox_line

_INDENT = re.compile(rb"(?:[ \t]|\r(?!\r?\n))")
"""Postfix makes a blank of a stray carriage return."""
_SUBJECT = re.compile(rb"\nsubject[ \t]*+:", re.IGNORECASE)
BLANK_LINE = re.compile(rb"\n\r?\n")


def marked(
    raw: bytes, add: Iterable[tuple[str, str]], remove: tuple[str, ...], subject_tag: str = ""
) -> tuple[bytes, memoryview]:
    """The new beginning of the message, and the rest, which is not copied."""
    start = skip_mbox_line(raw)
    end = blank_line(raw, start)
    line_end = "\r\n" if raw.endswith(b"\r\n", start, raw.find(b"\n", start) + 1) else "\n"
    added = "".join([f"{name}: {value}{line_end}" for name, value in add])
    kept = _fields_named(remove).sub(b"", b"\n" + raw[start:end])
    is_indented = _INDENT.match(raw, start)  # then all of it is the body
    if subject_tag and not is_indented and (subject := _SUBJECT.search(kept)):
        kept = kept[: subject.end()] + tagged(kept[subject.end() :], subject_tag)
    elif subject_tag:
        added += f"Subject: {subject_tag}{line_end}"
    if is_indented:
        added += line_end  # as Postfix does, or that line would continue our last header
    return b"".join((raw[:start], added.encode(), kept[1:])), memoryview(raw)[end:]


def tagged(subject: bytes, tag: str) -> bytes:
    """`subject` is all that follows the colon."""
    text = subject.lstrip(b" \t")
    if text.startswith(tag.encode()):
        return subject
    return b" %s%s%s" % (tag.encode(), b" " if text[:1].strip() else b"", text)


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
