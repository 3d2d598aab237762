"""Split a header block into fields, in order, without ever refusing one.

This is Postfix's reading: blanks may precede the colon, and any other line starts the body.
"""

import sys

import cython
from cython import bint, long, uchar

Field = tuple[bytes, bytes]
"""A name and its raw value, which may be folded."""

MAX_FIELDS = 20_000
_MAX_NAME_BYTES = cython.declare(long, 100)
_MESSAGE_ID_WITHIN = 64 << 10

CONTENT_FIELDS = (b"content-type", b"content-transfer-encoding", b"content-disposition")
ESSENTIAL = (*CONTENT_FIELDS, b"subject", b"from")
"""The fields that decide what a reader sees. No amount of other fields may hide them."""
STANDARD = frozenset(
    b"to cc reply-to sender date message-id in-reply-to references mime-version content-language "
    b"x-mailer user-agent organization x-priority importance precedence auto-submitted errors-to "
    b"dkim-signature feedback-id thread-index thread-topic list-id list-unsubscribe list-help "
    b"list-unsubscribe-post list-post list-subscribe list-archive".split()
).union(ESSENTIAL)
"""Those that mail programs and lists commonly write."""


def split_message(data: bytes) -> tuple[list[Field], int]:
    """Its fields, and where its body begins. Past `MAX_FIELDS`, only essential fields count."""
    fields: list[Field] = []
    at: long = skip_mbox_line(data)
    stop: long = len(data)
    for _ in range(cython.cast(long, MAX_FIELDS)):
        name_end = _end_of_name(data, at, stop)
        value = _start_of_value(data, at, name_end, stop)
        if value < 0:
            break
        end = _end_of_value(data, value, stop)
        fields.append((data[at : min(name_end, at + _MAX_NAME_BYTES)], data[value:end]))
        at = min(end + 1, stop)
    late, body_start = find_fields(data, ESSENTIAL, at)
    return fields + late, body_start


def find_fields(
    data: bytes,
    names: tuple[bytes, ...],
    start: long = 0,
    stop: long = sys.maxsize,
    max_copies: long = 8,
) -> tuple[list[Field], int]:
    """The fields with these lower-case names in the block at `start`, and where its body begins."""
    fields: list[Field] = []
    wanted = list(names)
    copies: dict[bytes, int] = {}
    name: bytes
    at: long = start
    stop = min(stop, len(data))
    while True:
        name_end = _end_of_name(data, at, stop)
        value = _start_of_value(data, at, name_end, stop)
        if value < 0:
            return fields, at + (at < stop and data[at] == ord("\n"))
        end = _end_of_value(data, value, stop)
        for name in wanted:
            if len(name) == name_end - at and _is_spelt_at(data, at, name):
                fields.append((name, data[value:end]))
                copies[name] = copies.get(name, 0) + 1
                if copies[name] == max_copies:
                    wanted.remove(name)
                break
        at = min(end + 1, stop)


def skip_mbox_line(data: bytes, start: long = 0, stop: long = sys.maxsize) -> long:
    """Past the "From " line at `start`, if there is one. It may be quoted."""
    at: long = start
    stop = min(stop, len(data))
    while at < stop and data[at] == ord(">"):
        at += 1
    if not data.startswith(b"From ", at, stop) or _start_of_value(data, at, at + 4, stop) >= 0:
        return start
    return data.find(b"\n", at, stop) + 1 or start


def starts_with_field(data: bytes) -> bool:
    return _start_of_value(data, 0, _end_of_name(data, 0, len(data)), len(data)) >= 0


def message_id(raw: bytes) -> bytes:
    """The Message-ID of a raw message, for logs. Empty if its first 64 KiB have none."""
    fields, _ = find_fields(raw, (b"message-id",), skip_mbox_line(raw), _MESSAGE_ID_WITHIN)
    return fields[0][1].strip() if fields else b""


def bare_message_id(value: bytes) -> bytes:
    """As people copy it: with or without its brackets."""
    return value.strip().partition(b">")[0].rpartition(b"<")[2]


@cython.cfunc
def _end_of_name(data: bytes, at: long, stop: long) -> long:
    while at < stop and ord("!") <= data[at] <= ord("~") and data[at] != ord(":"):
        at += 1
    return at


@cython.cfunc
def _start_of_value(data: bytes, name: long, name_end: long, stop: long) -> long:
    """-1 if the line is no field."""
    colon = _skip_blanks(data, name_end, stop)
    if name == name_end or colon == stop or data[colon] != ord(":"):
        return -1
    return _skip_blanks(data, colon + 1, stop)


@cython.cfunc
def _end_of_value(data: bytes, at: long, stop: long) -> long:
    """The line feed after its last folded line."""
    while at < stop:
        if data[at] == ord("\n") and _skip_blanks(data, at + 1, stop) == at + 1:
            break
        at += 1
    return at


@cython.cfunc
def _skip_blanks(data: bytes, at: long, stop: long) -> long:
    while at < stop and data[at] in b" \t":
        at += 1
    return at


@cython.cfunc
def _is_spelt_at(data: bytes, start: long, name: bytes) -> bint:
    """In any letter case."""
    for at in range(len(name)):
        byte: uchar = data[start + at]
        if (byte | 0x20 if ord("A") <= byte <= ord("Z") else byte) != name[at]:
            return False
    return True
