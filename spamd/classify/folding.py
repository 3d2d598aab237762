"""Give letters that look alike one spelling, so that disguising a word changes no feature.

Within each alphabet, different letters stay different, so Russian and Greek words lose nothing.
"""

import re
import unicodedata

import cython
from cython import long, size_t, uchar, uint

from spamd.classify.table import new_slots

if cython.compiled:
    Output = cython.typedef(uchar[::1])
    Integers = cython.typedef(uint[::1])
else:
    from builtins import bytearray as Output  # noqa: N812

    from spamd.classify.table import Integers

_LOOK_ALIKES = {
    letter: latin
    for letters, latins in (
        ("авекмнорстухѕіјԁһӏԛԝ", "abekmhopctyxsijdhlqw"),
        ("αβεζηικμνορτυχϲ", "abeznikmvoptuxc"),
        ("օսոհɑ", "ounha"),
    )
    for letter, latin in zip(letters, latins, strict=True)
}
_LATIN_NAME = re.compile(r"(?:LATIN|REGIONAL) .*?LETTER (?:SMALL CAPITAL |DOTLESS |SCRIPT )?(\w)\b")
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u2800"
_ACCENTS = frozenset(map(chr, range(0x300, 0x370)))
_MARKS = _ACCENTS.union(map(chr, (*range(0xFE00, 0xFE10), *range(0x180B, 0x1810))))
_ASCII = cython.declare(bytes, b" " * ord(" ") + bytes(range(ord(" "), 256)).lower())
_BLANK = cython.declare(uchar, ord(" "))
_KNOWN_CODES = cython.declare(long, 0x20000)  # beyond these lie rare Han and invisible tags
_FIRST_TAG = cython.declare(long, 0xE0000)
_DROPPED = cython.declare(uint, 0xFF)  # UTF-8 has no such byte
_spellings = cython.declare(Integers, new_slots(_KNOWN_CODES))  # type: ignore[call-overload]
"""Each character's folded UTF-8 as a little-endian number, or 0 until it has turned up."""


def folded(text: bytes) -> bytes:
    """UTF-8 in lower case, without accents, styles or invisible characters.

    Each run of white space becomes one blank, and none stands at the beginning.
    """
    output = _room_for(text)
    del output[_fold(text, 0, len(text), output, 0) :]
    return bytes(output)


def folded_text(text: str) -> str:
    return folded(text.encode(errors="replace")).decode()


def folded_offsets(text: bytes, offsets: list[int]) -> list[int]:
    """Where each of these ascending offsets comes to lie in the folded text."""
    output: Output = _room_for(text)
    found = []
    start: long = 0
    size: size_t = 0
    for offset in offsets:
        size = _fold(text, start, offset, output, size)
        start = offset
        found.append(size)
    return found


@cython.cfunc
def _room_for(text: bytes) -> bytearray:
    return bytearray(len(text) + len(text) // 2 + 1)  # a letter may take one byte more


@cython.cfunc
def _fold(text: bytes, at: size_t, stop: size_t, output: Output, size: size_t) -> size_t:
    """Adds to the `size` bytes in `output`, and returns their new number."""
    ascii_letters = _ASCII
    letter: uchar
    last: uchar = output[size - 1] if size else _BLANK
    while at < stop:
        byte: uchar = text[at]
        if byte < 0x80:
            letter = ascii_letters[byte]
            output[size] = letter
            size += (letter | last) != ord(" ")  # none is lower, so only two blanks give one
            last = letter
            at += 1
            continue
        length: size_t = 2 + (byte >= 0xE0) + (byte >= 0xF0)
        code: long = byte & (0x7F >> length)
        for following in range(at + 1, at + length):
            code = code << 6 | text[following] & 0x3F
        at += length
        spelling = _spelling(code)
        if spelling == _DROPPED or spelling == last == _BLANK:
            continue
        while spelling:
            output[size] = last = spelling & 0xFF
            size += 1
            spelling >>= 8
    return size


@cython.cfunc
def _spelling(code: long) -> uint:
    if code >= _KNOWN_CODES:
        return _packed(chr(code)) if code < _FIRST_TAG else _DROPPED
    spelling: uint = _spellings[code]
    if not spelling:
        _spellings[code] = spelling = _packed(_folded_letter(chr(code))) or _DROPPED
    return spelling


@cython.cfunc
def _packed(letter: str) -> uint:
    packed: uint = 0
    encoded = letter.encode()
    for byte in reversed(encoded):
        packed = packed << 8 | byte
    return packed


@cython.cfunc
def _folded_letter(letter: str) -> str:
    if letter.isspace() or letter in _BLANK_LETTERS:
        return " "
    category = unicodedata.category(letter)
    if category == "Cf" or letter in _MARKS:
        return ""
    is_han_or_like = category == "Lo" and unicodedata.east_asian_width(letter) == "W"
    if (is_han_or_like and not unicodedata.decomposition(letter)) or category in ("Cn", "Co"):
        return letter  # most characters, and a message may hold them all
    plain = [each for each in unicodedata.normalize("NFKD", letter) if each not in _ACCENTS]
    if len(plain) == 1 and letter not in "йЙ":  # in Russian, that is a letter of its own
        letter = plain[0]
    if name := _LATIN_NAME.search(unicodedata.name(letter, "")):
        letter = name[1]
    lower = letter.lower()[:1].replace("ς", "σ")
    return _LOOK_ALIKES.get(lower, lower)
