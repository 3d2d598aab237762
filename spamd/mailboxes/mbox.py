"""Split an mbox of any variant into messages, in bounded memory."""

import re
from collections.abc import Iterator
from typing import IO

from spamd.mail.marking import blank_line
from spamd.mailboxes.exports import is_deleted_in_thunderbird
from spamd.mailboxes.marks import READ

_SEPARATOR = re.compile(
    rb"From (?:\S.{0,400}?)? +(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? "
    rb"(?:[A-Z][a-z]{2} +\d\d?|\d\d? [A-Z][a-z]{2} \d{4}) +\d\d?:\d\d.{0,80}\n"
)
_TWO_FIELDS = re.compile(rb"[\w-]+:.*\n(?:[ \t].*\n)*+[\w-]+:")
_CONTENT_LENGTH = re.compile(rb"^content-length:[ \t]*(\d{1,15})\s*$", re.IGNORECASE | re.MULTILINE)
_DELETED = re.compile(rb"^X-Status:[ A-Z]*D", re.MULTILINE)
_READ = re.compile(rb"^Status: *R", re.MULTILINE)
_FOLDER_DATA = re.compile(rb"^X-IMAP:", re.MULTILINE)
_LINE_BYTES = 64 << 10
_LOOK_AHEAD_BYTES = 4096
_BLANK = (b"\n", b"\r\n")


def split_mbox(file: IO[bytes], first_line: bytes, max_bytes: int) -> Iterator[tuple[int, bytes]]:
    """The number, from 1, and the first `max_bytes` of each message that is not deleted.

    `file` stands after `first_line`, its first separator. The canonical form undoes ">From ".
    """
    number, more = 0, True
    while more:
        number += 1
        header, body, more = _read_message(file, first_line, max_bytes)
        is_deleted = _DELETED.search(header) or is_deleted_in_thunderbird(first_line, header)
        if not (is_deleted or (number == 1 and _FOLDER_DATA.search(header))):
            yield number, header + body


def marks_in(raw: bytes) -> int:
    """Not its keywords: in an mbox they are a header, which its sender may have written."""
    return READ if _READ.search(raw, 0, blank_line(raw)) else 0


def _read_message(file: IO[bytes], first_line: bytes, max_bytes: int) -> tuple[bytes, bytes, bool]:
    """Header, body, and whether a separator followed."""
    header = bytearray()
    kept, last = header, b""
    body = bytearray()
    while line := file.readline(_LINE_BYTES):
        at_line_start = not last or last.endswith(b"\n")
        if at_line_start and _is_separator(line, first_line, file, is_after_blank=last in _BLANK):
            break
        if len(kept) < max_bytes:
            kept += line
        if kept is header and at_line_start and line in _BLANK:
            kept = body
            if length := _trusted_length(file, header, first_line):
                end = file.tell() + length
                body += file.read(min(length, max_bytes))
                file.seek(end)
        last = line
    return bytes(header), bytes(body), bool(line)


def _trusted_length(file: IO[bytes], header: bytearray, first_line: bytes) -> int:
    """Dovecot quotes nothing and relies on Content-Length. A sender can write one too, so it
    counts only if it ends at a separator or at the end of the file."""
    match = _CONTENT_LENGTH.search(header)
    if not match:
        return 0
    start, length = file.tell(), int(match[1])
    trusted = False
    if start + length <= file.seek(0, 2):
        file.seek(start + length)
        line = file.readline(_LINE_BYTES)
        if line in _BLANK:
            line = file.readline(_LINE_BYTES)
        trusted = not line or _is_separator(line, first_line, file, is_after_blank=True)
    file.seek(start)
    return length if trusted else 0


def _is_separator(line: bytes, first_line: bytes, file: IO[bytes], *, is_after_blank: bool) -> bool:
    """Clients write the date in many ways, or not at all. Then the header that follows decides."""
    if not line.startswith(b"From "):
        return False
    if line == first_line or _SEPARATOR.match(line):
        return True
    if not is_after_blank:
        return False
    position, following = file.tell(), file.read(_LOOK_AHEAD_BYTES)
    file.seek(position)
    return _TWO_FIELDS.match(following) is not None
