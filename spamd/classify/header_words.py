"""Header features: each field's name and words, the shape of each part, the order of the names."""

import re
import string
from itertools import pairwise
from zlib import crc32

import cython
from cython import long, uchar, uint, ulonglong

from spamd.classify.folding import folded, folded_text
from spamd.classify.table import HEADERS, Slots, new_slots
from spamd.classify.view import View
from spamd.mail.charsets import decode_words
from spamd.mail.headers import Field
from spamd.mail.outline import Part

if cython.compiled:
    Integers = cython.typedef(uint[::1])
else:
    from spamd.classify.table import Integers

_FIELD_BYTES = cython.declare(long, 200)  # beyond this, modern fields are signatures and tracking
_PHRASE_CHARS = 100
_PART = b":part"  # no field can have this name

_BREAKS = string.punctuation.encode() + bytes(range(ord(" ")))
# Digits all count alike: serial numbers and times teach only their shape.
_WORD_LETTERS = bytes.maketrans(
    (string.ascii_uppercase + string.digits).encode() + _BREAKS,
    string.ascii_lowercase.encode() + b"0" * 10 + b" " * len(_BREAKS),
)
_DATE_SHAPE = bytes.maketrans(string.ascii_letters.encode() + b" ,:", b"a" * 52 + b"scc")
_ZONE_LETTERS = bytes.maketrans(b"0123456789+-", b"abcdefghijpm")

_MULTIPLIER = cython.declare(ulonglong, 0x9E3779B97F4A7C15)  # 2**64 / golden ratio
_LOW_64_BITS = cython.declare(ulonglong, 0xFFFFFFFFFFFFFFFF)
_SHIFT = cython.declare(uint, 64 - (len(HEADERS) - 1).bit_length())
_FIRST_SLOT = cython.declare(uint, HEADERS.start)


def header_slots(view: View) -> Slots:
    """For each field, that of its name and then those of its words. Last, those of their order."""
    return _hashed(_lines(view), None)


def header_phrases(view: View) -> list[tuple[str, int]]:
    """Each field as a reader sees it, with the number of its slots."""
    lines = _lines(view)
    words: list[list[bytes]] = []
    _hashed(lines, words)
    phrases = [
        (field_phrase(_shown(line[0]), value), 1 + len(own))
        for line, value, own in zip(lines, _written(view), words, strict=True)
    ]
    return [*phrases, ("the order of the fields", len(lines))]


def header_names(view: View) -> list[str]:
    """What each of its slots stands for."""
    lines = _lines(view)
    words: list[list[bytes]] = []
    _hashed(lines, words)
    written = re.findall(f"[^ {re.escape(_BREAKS.decode())}]+", " ".join(_written(view)))
    spellings = {folded_text(word): word for word in written}
    shown = [_shown(name) for name, _ in lines]
    names = []
    for name, own in zip(shown, words, strict=True):
        names += [f"has {name}", *[f"{name}: {_readable(name, word, spellings)}" for word in own]]
    names += ["has subject", f"{shown[1]} comes first"]  # the subject's own place is not known
    return names + [f"{name} after {last}" for last, name in pairwise(shown[1:])]


def field_phrase(name: str, text: str) -> str:
    return f"{name}: {' '.join(text[: 10 * _PHRASE_CHARS].split())[:_PHRASE_CHARS]}"


def _shown(name: bytes) -> str:
    return "part" if name == _PART else name.decode()


def _written(view: View) -> list[str]:
    values = [decode_words(value) for _, value in view.fields]
    return [view.subject, *values, *[part.type for part in view.parts]]


def _readable(name: str, word: bytes, spellings: dict[str, str]) -> str:
    if name == "date":
        return "its layout and zone"
    text = word.decode(errors="replace")
    text = (text if text.isascii() else spellings.get(text, text)).lower()
    return "no file name" if (name, text) == ("part", "x") else text


@cython.cfunc
def _lines(view: View) -> list[Field]:
    """The subject, the fields and the parts, as they are hashed."""
    lines = [(b"subject", folded(view.subject.encode()))]
    name: bytes
    value: bytes
    for field in view.fields:
        name, value = field
        if name == b"date":
            lines.append((name, _date_shape(value)))
        elif _has_encoded_word(value):
            decoded = decode_words(value).encode()
            lines.append((name, decoded if decoded.isascii() else folded(decoded)))
        else:
            lines.append(field)
    return lines + [(_PART, _part_shape(part)) for part in view.parts]


@cython.cfunc
def _has_encoded_word(value: bytes) -> cython.bint:
    return b"?" in value and value.find(b"=?") >= 0  # the first search is far faster


@cython.cfunc
def _date_shape(value: bytes) -> bytes:
    """Junk holds weeks of mail and an inbox years, so the day itself would pass for a sign."""
    zone = value.rstrip()[-5:].translate(_ZONE_LETTERS)
    return b" ".join((value[:_FIELD_BYTES].translate(_DATE_SHAPE), zone))


@cython.cfunc
def _part_shape(part: Part) -> bytes:
    extension = part.filename.rpartition(".")[2][:10].lower() if part.filename else ""
    return f"{part.type} {part.charset} {part.encoding} {extension or 'x'}".encode()


@cython.cfunc
def _hashed(lines: list[Field], words: list[list[bytes]] | None) -> Slots:
    """`words` gets each line's words. A word is known by its first eight bytes and its length."""
    name: bytes
    value: bytes
    room: long = 0
    for name, value in lines:  # noqa: B007 - its type is declared
        room += 3 + min(len(value), _FIELD_BYTES) // 2
    slots, order = new_slots(room), new_slots(len(lines))
    output: Integers = slots
    pairs: Integers = order
    letters: bytes = _WORD_LETTERS
    count: long = 0
    last_seed = _mixed(crc32(lines[-1][0]))
    for number in range(len(lines)):
        name, value = lines[number]
        seed = _mixed(crc32(name))
        pairs[number] = _slot(seed ^ last_seed >> _SHIFT)
        last_seed = seed
        output[count] = _slot(seed)
        count += 1
        if words is not None:
            words.append([])
        stop: long = min(len(value), _FIELD_BYTES)
        at: long = 0
        while at < stop:
            start: long = at
            head: ulonglong = 0
            letter: uchar
            while at < stop and (letter := letters[value[at]]) != ord(" "):
                if at - start < 8:
                    head |= cython.cast(ulonglong, letter) << 8 * (at - start)
                at += 1
            if at > start:
                output[count] = _slot(head ^ _mixed(seed + (at - start)))
                count += 1
                if words is not None:
                    words[-1].append(value[start:at])
            at += 1
    return slots[:count] + order


@cython.cfunc
def _mixed(number: ulonglong) -> ulonglong:
    """Fibonacci hashing."""
    return number * _MULTIPLIER & _LOW_64_BITS


@cython.cfunc
def _slot(number: ulonglong) -> uint:
    return _FIRST_SLOT + (_mixed(number) >> _SHIFT)
