"""Split a header block into fields, in order, without ever refusing one."""

import re
import sys
from collections.abc import Iterable
from itertools import islice

Field = tuple[bytes, bytes]
"""A name and its raw value, which may be folded."""

MAX_FIELDS = 20_000
_MAX_COPIES = 8

# Postfix's reading: blanks may precede the colon, and any other line starts the body.
_NAME = rb"[!-9;-~]"
_COLON = rb"[ \t]*+:[ \t]*+"
_VALUE = rb"[^\n]*+(?>\n[ \t][^\n]*+)*+"
_BLOCK = re.compile(rb"(?>%s++%s%s\n?+)*+" % (_NAME, _COLON, _VALUE))
_FIELD = re.compile(rb"(%s{1,100}+)%s*+%s(%s)\n?+" % (_NAME, _NAME, _COLON, _VALUE))
_FIELD_START = re.compile(rb"%s++%s" % (_NAME, _COLON))
_MBOX_LINE = re.compile(rb">*+From (?!%s)[^\n]*+\n" % _COLON)
_MESSAGE_ID = re.compile(
    rb"(?:[^\r\n][^\n]*+\n)*?message-id%s(%s)" % (_COLON, _VALUE), re.IGNORECASE
)


def field_pattern(name: bytes) -> re.Pattern[bytes]:
    """Finds the value of each such field in a header block that follows a line feed."""
    return re.compile(rb"\n%s%s(%s)" % (name, _COLON, _VALUE), re.IGNORECASE)


CONTENT_FIELDS = (b"content-type", b"content-transfer-encoding", b"content-disposition")
ESSENTIAL = {name: field_pattern(name) for name in (*CONTENT_FIELDS, b"subject", b"from")}
"""The fields that decide what a reader sees. No amount of other fields may hide them."""
STANDARD = frozenset(
    b"to cc reply-to sender date message-id in-reply-to references mime-version content-language "
    b"x-mailer user-agent organization x-priority importance precedence auto-submitted errors-to "
    b"dkim-signature feedback-id thread-index thread-topic list-id list-unsubscribe list-help "
    b"list-unsubscribe-post list-post list-subscribe list-archive".split()
).union(ESSENTIAL)
"""Those that mail programs and lists commonly write."""


def skip_mbox_line(data: bytes, start: int = 0, stop: int = sys.maxsize) -> int:
    line = _MBOX_LINE.match(data, start, stop)
    return line.end() if line else start


def starts_with_field(data: bytes) -> bool:
    return _FIELD_START.match(data) is not None


def message_id(raw: bytes) -> bytes:
    """The Message-ID of a raw message, for logs. Empty if its first 64 KiB have none."""
    match = _MESSAGE_ID.match(raw, 0, 64 << 10)
    return match[1].strip() if match else b""


def bare_message_id(value: bytes) -> bytes:
    """As people copy it: with or without its brackets."""
    return value.strip().partition(b">")[0].rpartition(b"<")[2]


def header_bounds(data: bytes, start: int, stop: int = sys.maxsize) -> tuple[int, int]:
    """Where the header block at `start` ends, and where its body begins."""
    block = _BLOCK.match(data, start, stop)
    end = block.end() if block else start
    return end, end + data.startswith(b"\n", end, stop)


def split_message(data: bytes) -> tuple[list[bytes], list[bytes], int]:
    """Names, values and where the body begins. Past `MAX_FIELDS`, only essential fields count."""
    start = skip_mbox_line(data)
    end, body_start = header_bounds(data, start)
    pieces = _FIELD.split(data[start:end], MAX_FIELDS)
    names, values = pieces[1::3], pieces[2::3]
    for name, value in essential_fields(pieces[-1]) if pieces[-1] else ():
        names.append(name)
        values.append(value)
    return names, values, body_start


def essential_fields(block: bytes, names: Iterable[bytes] = ESSENTIAL) -> list[Field]:
    """With lower-case names. This costs no Python step for any other field."""
    block = b"\n" + block
    lowered = block.lower()
    return [
        (name, match[1])
        for name in names
        if lowered.find(name) >= 0
        for match in islice(ESSENTIAL[name].finditer(block), _MAX_COPIES)
    ]
