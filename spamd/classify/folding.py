"""Give letters that look alike one spelling, so that disguising a word changes no feature.

Within each alphabet, different letters stay different, so Russian and Greek words lose nothing.
"""

import re
import unicodedata

import numpy as np

from spamd.classify.table import distinct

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
_ACCENTS = range(0x300, 0x370)
_SELECTORS = (*range(0xFE00, 0xFE10), *range(0x180B, 0x1810))
_MARKS = frozenset((*_ACCENTS, *_SELECTORS))
_PIECE_CHARS = 64 << 10  # each takes 20 bytes on its way
_PLANES = 0x20000
_TAGS = 0xE0000
_DROPPED = np.uint32(0xFFFFFFFF)
_table = np.zeros(_PLANES + 1, np.uint32)  # filled as characters turn up; the last is for all later


def folded(text: str) -> str:
    """In lower case, without accents, styles or invisible characters."""
    if text.isascii() or (text := text.replace("\xa0", " ")).isascii():
        return text.lower()
    if len(text) > _PIECE_CHARS:
        return "".join(
            folded(text[at : at + _PIECE_CHARS]) for at in range(0, len(text), _PIECE_CHARS)
        )
    codes = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    result = _table.take(codes, mode="clip")
    if np.count_nonzero(result) < len(result):
        missing = result == 0
        new = distinct(codes[missing & (codes < _PLANES)])
        letters = map(_folded_letter, map(chr, new.tolist()))
        _table[new] = [ord(letter) if letter else _DROPPED for letter in letters]
        rare = np.where(codes < _TAGS, codes, _DROPPED)
        result = np.where(codes < _PLANES, _table.take(codes, mode="clip"), rare)
    result = result[result != _DROPPED]
    return str(result.view(f"U{len(result)}").item()) if len(result) else ""


def _folded_letter(letter: str) -> str:
    if letter.isascii():
        return letter.lower() if letter != "\0" else " "
    if letter.isspace() or letter in _BLANK_LETTERS:
        return " "
    category = unicodedata.category(letter)
    if category == "Cf" or ord(letter) in _MARKS:
        return ""
    is_han_or_like = category == "Lo" and unicodedata.east_asian_width(letter) == "W"
    if (is_han_or_like and not unicodedata.decomposition(letter)) or category in ("Cn", "Co"):
        return letter  # most characters, and a message may hold them all
    plain = [each for each in unicodedata.normalize("NFKD", letter) if ord(each) not in _ACCENTS]
    if len(plain) == 1 and letter not in "йЙ":  # in Russian, that is a letter of its own
        letter = plain[0]
    if name := _LATIN_NAME.search(unicodedata.name(letter, "")):
        letter = name[1]
    lower = letter.lower()[0].replace("ς", "σ")
    return _LOOK_ALIKES.get(lower, lower)
