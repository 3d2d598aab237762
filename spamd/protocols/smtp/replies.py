"""Read another server's replies."""

import re
from typing import NamedTuple

MAX_REPLY_BYTES = 64 << 10
_REPLY = re.compile(rb"(?>[2-5]\d\d-[^\n]*+\n)*+([2-5]\d\d)(?> [^\n]*+|\r?)\n")
_UNFINISHED = re.compile(rb"(?>[2-5]\d\d-[^\n]*+\n)*+[^\n]*+\Z")
_BLANKED = bytes.maketrans(bytes([*range(10), *range(11, 32), 127]), b" " * 32)


class ReplyError(Exception):
    """The server does not speak SMTP; the message says how."""


class Reply(NamedTuple):
    code: int
    text: bytes
    """With its code, CRLF between its lines, and no other control character."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.code < 300

    @property
    def is_temporary(self) -> bool:
        return 400 <= self.code < 500

    @property
    def last_line(self) -> str:
        return self.text.rpartition(b"\n")[2].decode(errors="backslashreplace")


def own_reply(line: str) -> Reply:
    return Reply(int(line[:3]), line.encode())


def split_reply(data: bytes) -> tuple[Reply | None, bytes]:
    """The first reply, if it is whole, and what remains."""
    if match := _REPLY.match(data, 0, MAX_REPLY_BYTES):
        text = match[0].translate(_BLANKED).replace(b" \n", b"\n").rstrip()
        return Reply(int(match[1]), text.replace(b"\n", b"\r\n")), data[match.end() :]
    if len(data) >= MAX_REPLY_BYTES:
        raise ReplyError(f"its reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
    if not _UNFINISHED.match(data):
        raise ReplyError("its reply is not SMTP")
    return None, data


def extensions_in(reply: Reply) -> dict[bytes, list[bytes]]:
    """The keywords of a reply to EHLO with their parameters, in upper case."""
    lines = (line[4:].upper().split() for line in reply.text.splitlines()[1:])
    return {words[0]: words[1:] for words in lines if words}
