"""Text features: every run of four bytes. They need no word splitter, so suit any language."""

import numpy as np

from spamd.classify.table import TEXT, Slots

_SPACE = np.uint8(ord(" "))
_BLANKS = bytes.maketrans(bytes(range(_SPACE)), b" " * int(_SPACE))
# Stands before each text and after the last, so no 4-gram spans two. UTF-8 has no byte 0xFF.
_MARK = b"\xff^ "
_GRAM = np.dtype("<u4")
_MULTIPLIER = np.uint32(0x9E3779B1)  # 2**32 / golden ratio: Fibonacci hashing
_SHIFT = np.uint32(32 - (len(TEXT) - 1).bit_length())
_START = np.uint32(TEXT.start)


def gram_slots(bases: Slots, subjects: list[str], texts: list[str]) -> Slots:
    """The slots of each message's lower-cased subject and text, each added to its base."""
    lowered = [
        f"{subject} {text} ".lower().replace("\xa0", " ").encode()
        for subject, text in zip(subjects, texts, strict=True)
    ]
    letters = np.frombuffer(_MARK.join([b"", *lowered, b"."]).translate(_BLANKS), np.uint8)
    # No byte is now below a blank, so only two blanks "or" to a blank: one of each run stays.
    kept = (letters[:-1] | letters[1:]) != _SPACE
    letters = letters[:-1][kept]
    slots: Slots = np.ndarray(len(letters) - 3, _GRAM, letters, 0, (1,)).astype(np.uint32)
    slots *= _MULTIPLIER
    slots >>= _SHIFT
    marks = (letters == _MARK[0]).nonzero()[0]
    slots += (bases + _START).repeat(marks[1:] - marks[:-1])
    return slots
