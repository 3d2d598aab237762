"""Header features: each field's name and words, the order of the names, the shape of each part."""

import string
from zlib import crc32

import numpy as np

from spamd.classify.table import HEADERS, Slots
from spamd.mail.decoding import decode_words
from spamd.mail.headers import Field
from spamd.mail.outline import Part

_FIELD_BYTES = 200  # beyond this, modern fields are signatures and tracking data

_SPACE = np.uint8(ord(" "))
_BREAKS = string.punctuation.encode() + bytes(range(_SPACE))
# Digits all count alike: serial numbers and times teach only their shape.
_WORD_LETTERS = bytes.maketrans(
    (string.ascii_uppercase + string.digits).encode() + _BREAKS,
    string.ascii_lowercase.encode() + b"0" * 10 + b" " * len(_BREAKS),
)
_DATE_SHAPE = bytes.maketrans(string.ascii_letters.encode() + b" ,:", b"a" * 52 + b"scc")
_ZONE_LETTERS = bytes.maketrans(b"0123456789+-", b"abcdefghijpm")

# A word is known by its first eight bytes and its length, which one load and a mask give.
_WORD = np.dtype("<u8")
_MASKS = np.array([(1 << 8 * min(length, 8)) - 1 for length in range(9)], np.uint64)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / golden ratio: Fibonacci hashing
_SHIFT = np.uint64(64 - (len(HEADERS) - 1).bit_length())
_START = np.uint32(HEADERS.start)


def header_slots(
    bases: Slots, subjects: list[str], fields: list[list[Field]], parts: list[list[Part]]
) -> Slots:
    """The slots of each message's headers, each added to its base."""
    names: list[bytes] = []
    values: list[bytes] = []
    counts = []
    for subject, own_fields, own_parts in zip(subjects, fields, parts, strict=True):
        counts.append(1 + len(own_fields) + len(own_parts))
        names.append(b"subject")
        values.append(subject.strip().lower().encode()[:_FIELD_BYTES])
        for name, value in own_fields:
            names.append(name)
            is_plain = name != b"date" and value.find(b"=?") < 0
            values.append(value[:_FIELD_BYTES] if is_plain else _rewritten(name, value))
        # Every message ends with a part, so the name before "subject" is always the same.
        names += [b":part"] * len(own_parts)
        values += map(_shape, own_parts)

    line = b" ".join([b"", *values, b" " * 8]).translate(_WORD_LETTERS)
    in_word = np.frombuffer(line, np.uint8) != _SPACE
    edges = (in_word[1:] != in_word[:-1]).nonzero()[0]
    starts = edges[::2]
    lengths = edges[1::2] - starts
    words = np.ndarray(len(line) - 8, _WORD, line, 1, (1,))[starts]
    words &= _MASKS.take(lengths, mode="clip")

    seeds = np.array([crc32(name) for name in (names[-1], *names)], np.uint64)
    seeds *= _MULTIPLIER
    ends = np.array([0, *[len(value) + 1 for value in values]]).cumsum()
    firsts = starts.searchsorted(ends)
    words_in_field = firsts[1:] - firsts[:-1]
    words ^= (seeds[1:].repeat(words_in_field) + lengths.view(np.uint64)) * _MULTIPLIER

    hashes = np.concatenate((words, seeds[1:], seeds[1:] ^ (seeds[:-1] >> _SHIFT)))
    hashes *= _MULTIPLIER
    hashes >>= _SHIFT
    field_bases = (bases + _START).repeat(counts)
    slots: Slots = np.concatenate((field_bases.repeat(words_in_field), field_bases, field_bases))
    slots += hashes.astype(np.uint32)
    return slots


def _rewritten(name: bytes, value: bytes) -> bytes:
    if name != b"date":
        return decode_words(value).lower().encode()[:_FIELD_BYTES]
    # Junk holds weeks of mail and an inbox years, so the day itself would pass for a sign.
    # Only the layout and the zone count.
    zone = value.rstrip()[-5:].translate(_ZONE_LETTERS)
    return b"%s %s" % (value[:_FIELD_BYTES].translate(_DATE_SHAPE), zone)


def _shape(part: Part) -> bytes:
    extension = part.filename.rpartition(".")[2][:10].lower()
    return f"{part.type} {part.charset} {part.encoding} x{extension}".encode()
