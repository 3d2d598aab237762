"""Undo HTML's character references, in UTF-8.

`html.unescape` does the same, but takes 0.7 s for a megabyte of them.
"""

import html
from html.entities import html5

import cython
from cython import bint, long, uchar

_MEANINGS = {name.encode(): meaning.encode() for name, meaning in html5.items()} | {b"nbsp;": b" "}
"""A few short names may go without their semicolon, even in front of other letters."""
_LONGEST_NAME = cython.declare(long, max(map(len, html5)))
_LONGEST_BARE_NAME = cython.declare(long, max(len(name) for name in html5 if name[-1] != ";"))
_BEYOND_UNICODE = cython.declare(long, 0x110000)
_CONTROLS = {code: html.unescape(f"&#{code};").encode() for code in range(0xA0)}
"""With ASCII. Browsers take most of the upper ones for Windows-1252."""


def unescaped(text: bytes) -> bytes:
    pieces: list[bytes] = []
    done: long = 0
    at: long = text.find(b"&")
    while 0 <= at < len(text) - 1:
        if text[at] == ord("&"):
            is_number = text[at + 1] == ord("#")
            meaning, end = _numbered(text, at + 2) if is_number else _named(text, at + 1)
            if meaning is not None:
                pieces.append(text[done:at])
                pieces.append(meaning)
                done = end
                at = done - 1
        at += 1
    pieces.append(text[done:])
    return b"".join(pieces)


@cython.cfunc
def _named(text: bytes, start: long) -> tuple[bytes | None, int]:
    """What the name at `start` stands for, if anything, and where it ends."""
    meanings: dict[bytes, bytes] = _MEANINGS
    end: long = start
    while end < min(len(text), start + _LONGEST_NAME) and _is_letter_or_digit(text[end]):
        end += 1
    if text.startswith(b";", end) and (meaning := meanings.get(text[start : end + 1])):
        return meaning, end + 1
    end = min(end, start + _LONGEST_BARE_NAME)
    while end > start + 1:
        if meaning := meanings.get(text[start:end]):
            return meaning, end
        end -= 1
    return None, 0


@cython.cfunc
def _numbered(text: bytes, start: long) -> tuple[bytes | None, int]:
    """What the number at `start` stands for, if there is one, and where it ends."""
    base: long = 10
    if start < len(text) and text[start] in b"xX":
        base, start = 16, start + 1
    code: long = 0
    end: long = start
    while end < len(text) and _digit(text[end]) < base:
        code = min(code * base + _digit(text[end]), _BEYOND_UNICODE)
        end += 1
    if end == start:
        return None, 0
    return _character(code), end + text.startswith(b";", end)


@cython.cfunc
def _character(code: long) -> bytes:
    if code < 0xA0:
        return _CONTROLS[code]
    if code == _BEYOND_UNICODE or 0xD800 <= code < 0xE000:
        return "\ufffd".encode()
    is_noncharacter = 0xFDD0 <= code < 0xFDF0 or code & 0xFFFF >= 0xFFFE
    return b"" if is_noncharacter else chr(code).encode()


@cython.cfunc
def _is_letter_or_digit(byte: uchar) -> bint:
    return _digit(byte) < 36


@cython.cfunc
def _digit(byte: uchar) -> long:
    """Its value in base 36, or 36."""
    if ord("0") <= byte <= ord("9"):
        return byte - ord("0")
    if ord("a") <= byte | 0x20 <= ord("z"):
        return (byte | 0x20) - ord("a") + 10
    return 36
