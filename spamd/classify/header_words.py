"""Header features: each field's name and words, the order of the names, the shape of each part."""

import re
import string
from itertools import pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from spamd.classify.folding import folded
from spamd.classify.table import HEADERS, Slots
from spamd.classify.view import View
from spamd.mail.charsets import decode_words
from spamd.mail.outline import Part

_FIELD_BYTES = 200  # beyond this, modern fields are signatures and tracking data
_PHRASE_CHARS = 100

_QUESTION_MARK = ord("?")
_SPACE = np.uint8(ord(" "))
_BREAKS = string.punctuation.encode() + bytes(range(_SPACE))
# Digits all count alike: serial numbers and times teach only their shape.
_WORD_LETTERS = bytes.maketrans(
    (string.ascii_uppercase + string.digits).encode() + _BREAKS,
    string.ascii_lowercase.encode() + b"0" * 10 + b" " * len(_BREAKS),
)
_WORD_IN_VALUE = re.compile(b"[^ %s]+" % re.escape(_BREAKS))
_DATE_SHAPE = bytes.maketrans(string.ascii_letters.encode() + b" ,:", b"a" * 52 + b"scc")
_ZONE_LETTERS = bytes.maketrans(b"0123456789+-", b"abcdefghijpm")

# A word is known by its first eight bytes and its length, which one load and a mask give.
_WORD = np.dtype("<u8")
_MASKS = np.array([(1 << 8 * min(length, 8)) - 1 for length in range(9)], np.uint64)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / golden ratio: Fibonacci hashing
_SHIFT = np.uint64(64 - (len(HEADERS) - 1).bit_length())
_START = np.uint32(HEADERS.start)


def header_slots(bases: Slots, views: list[View]) -> Slots:
    """The slots of each message's headers, each added to its base."""
    slots, words_in_field = _hashed(*_lines(views))
    field_bases = bases.repeat([1 + len(view.fields) + len(view.parts) for view in views])
    slots += np.concatenate((field_bases.repeat(words_in_field), field_bases, field_bases))
    return slots


def named_header_slots(view: View) -> list[tuple[str, str, int]]:
    """The slots of one message, each with its field and what the slot itself stands for."""
    names, values = _lines([view])
    shown = [name.decode().replace(":part", "part") for name in names]
    written = [view.subject, *(decode_words(value) for _, value in view.fields)]
    written += [part.type for part in view.parts]
    fields = list(map(field_phrase, shown, written))
    words = _WORD_IN_VALUE.findall(" ".join(written).encode())
    spellings = {folded(word.decode()).encode(): word for word in words}
    labels = [
        (field, f"{name}: {_readable(name, word if word.isascii() else spellings.get(word, word))}")
        for field, name, value in zip(fields, shown, values, strict=True)
        for word in _WORD_IN_VALUE.findall(value)
    ]
    labels += [(field, f"has {name}") for field, name in zip(fields, shown, strict=True)]
    order = ["has subject", f"{shown[1]} comes first"]  # the subject's own place is not known
    order += [f"{name} after {last}" for last, name in pairwise(shown[1:])]
    labels += [("the order of the fields", each) for each in order]
    slots = _hashed(names, values)[0].tolist()
    return [(*label, slot) for label, slot in zip(labels, slots, strict=True)]


def field_phrase(name: str, text: str) -> str:
    return f"{name}: {' '.join(text.split())[:_PHRASE_CHARS]}"


def _readable(name: str, word: bytes) -> str:
    if name == "date":
        return "its layout and zone"
    text = word.decode(errors="replace").lower()
    return "no file name" if (name, text) == ("part", "x") else text


def _lines(views: list[View]) -> tuple[list[bytes], list[bytes]]:
    names: list[bytes] = []
    values: list[bytes] = []
    for view in views:
        names.append(b"subject")
        values.append(folded(view.subject).strip().encode()[:_FIELD_BYTES])
        for name, value in view.fields:
            names.append(name)
            # The search for one byte is several times faster, and nearly always enough.
            is_plain = name != b"date" and (_QUESTION_MARK not in value or value.find(b"=?") < 0)
            values.append(value[:_FIELD_BYTES] if is_plain else _rewritten(name, value))
        # Every message ends with a part, so the name before "subject" is always the same.
        names += [b":part"] * len(view.parts)
        values += map(_shape, view.parts)
    return names, values


def _hashed(names: list[bytes], values: list[bytes]) -> tuple[Slots, NDArray[np.intp]]:
    """The slots of all words, all names, and all pairs of names; and each value's word count."""
    line = b" ".join([b"", *values, b" " * 8]).translate(_WORD_LETTERS)
    in_word = np.frombuffer(line, np.uint8) != _SPACE
    edges = (in_word[1:] != in_word[:-1]).nonzero()[0]
    starts = edges[::2]
    lengths = edges[1::2] - starts
    words = np.ndarray(len(line) - 8, _WORD, line, 1, (1,))[starts]
    words &= _MASKS.take(lengths, mode="clip")

    seeds = np.fromiter(map(crc32, [names[-1], *names]), np.uint64, 1 + len(names))
    seeds *= _MULTIPLIER
    ends = (np.fromiter(map(len, values), np.intp, len(values)) + 1).cumsum()
    words_in_field = starts.searchsorted(ends)
    words_in_field[1:] -= words_in_field[:-1].copy()
    words ^= (seeds[1:].repeat(words_in_field) + lengths.view(np.uint64)) * _MULTIPLIER

    hashes = np.concatenate((words, seeds[1:], seeds[1:] ^ (seeds[:-1] >> _SHIFT)))
    hashes *= _MULTIPLIER
    hashes >>= _SHIFT
    return hashes.astype(np.uint32) + _START, words_in_field


def _rewritten(name: bytes, value: bytes) -> bytes:
    if name != b"date":
        return folded(decode_words(value)).encode()[:_FIELD_BYTES]
    # Junk holds weeks of mail and an inbox years, so the day itself would pass for a sign.
    # Only the layout and the zone count.
    zone = value.rstrip()[-5:].translate(_ZONE_LETTERS)
    return b"%s %s" % (value[:_FIELD_BYTES].translate(_DATE_SHAPE), zone)


def _shape(part: Part) -> bytes:
    extension = part.filename.rpartition(".")[2][:10].lower()
    return f"{part.type} {part.charset} {part.encoding} {extension or 'x'}".encode()
