"""Whole words: the features of `naive-bayes`, and the counts that explain `weighted`."""

import string
from array import array
from zlib import crc32

import cython
from cython import long, size_t, uchar, uint

from spamd.classify.folding import folded
from spamd.classify.recipe import Recipe
from spamd.classify.table import Slots, new_slots
from spamd.mail.message import Mail

if cython.compiled:
    Integers = cython.typedef(uint[::1])
else:
    from spamd.classify.table import Integers

_BREAKS = string.punctuation.replace("_", "").encode() + b"\x7f"
_WITHOUT_BREAKS = bytes.maketrans(_BREAKS, b" " * len(_BREAKS))
_ALL_BITS = cython.declare(uint, 0xFFFFFFFF)
_CRC_STEPS = array("I", [crc32(bytes([byte]), _ALL_BITS) ^ _ALL_BITS for byte in range(256)])
"""What each byte does to a CRC-32. A call of zlib for each word would take ten times as long."""


def words_of(mail: Mail, recipe: Recipe) -> bytes:
    """Those of the subject and the text, with blanks between them."""
    return only_words(folded(b" ".join((recipe.subject(mail.subject).encode(), mail.utf8))))


def only_words(text: bytes) -> bytes:
    """Folded text, with blanks for all but letters, digits and underscores."""
    text = text.translate(_WITHOUT_BREAKS)
    if text.isascii():
        return text
    words = bytearray(text)
    at: long = 0
    for letter in text.decode():
        code: long = ord(letter)
        size: long = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        if size > 1 and not letter.isalnum():
            for place in range(at, at + size):
                words[place] = ord(" ")
        at += size
    return bytes(words)


def word_slots(words: bytes, region: range) -> Slots:
    """In order, for words with blanks between them."""
    slots = new_slots(len(words) // 2 + 1)
    output: Integers = slots
    steps: Integers = _CRC_STEPS
    first_slot: uint = region.start
    region_size: uint = len(region)
    count: size_t = 0
    at: size_t = 0
    size: size_t = len(words)
    while at < size:
        if words[at] != ord(" "):
            crc: uint = _ALL_BITS
            while at < size and words[at] != ord(" "):
                index: uchar = (crc ^ words[at]) & 0xFF
                crc = steps[index] ^ crc >> 8
                at += 1
            output[count] = first_slot + (crc ^ _ALL_BITS) % region_size
            count += 1
        at += 1
    return slots[:count]
