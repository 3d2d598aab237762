"""Whole words: the features of `naive-bayes`, and the counts that explain `weighted`."""

import re
from collections.abc import Iterable
from itertools import chain, filterfalse
from zlib import crc32

import numpy as np

from spamd.classify.folding import folded
from spamd.classify.recipe import Recipe
from spamd.classify.table import Slots, distinct
from spamd.mail.message import Mail

_WORD = re.compile(r"\w+")
_ASCII_BREAKS = bytes(code for code in range(128) if not _WORD.match(chr(code)))
_BLANKS = bytes.maketrans(_ASCII_BREAKS, b" " * len(_ASCII_BREAKS))


def words_of(mail: Mail, recipe: Recipe) -> list[str]:
    """Those of the subject and the text."""
    return _WORD.findall(_text(mail, recipe))


def slots_of_words(words: list[str], region: range) -> Slots:
    return hashed_slots(map(str.encode, words), region)


def word_slots(mail: Mail, recipe: Recipe, region: range, *, repeats: bool) -> Slots:
    if repeats:
        return slots_of_words(words_of(mail, recipe), region)
    # Cutting at ASCII's breaks and dropping repeats first leaves little for the slow pattern.
    pieces = set(_text(mail, recipe).encode().translate(_BLANKS).split())
    uncut = list(filterfalse(bytes.isascii, pieces))
    pieces.difference_update(uncut)
    words = _WORD.findall(b" ".join(uncut).decode())
    return distinct(hashed_slots(chain(pieces, map(str.encode, words)), region))


def _text(mail: Mail, recipe: Recipe) -> str:
    return folded(f"{recipe.subject(mail.subject)} {mail.text}")


def hashed_slots(words: Iterable[bytes], region: range) -> Slots:
    hashes = np.fromiter(map(crc32, words), np.uint32)
    return hashes % np.uint32(len(region)) + np.uint32(region.start)
