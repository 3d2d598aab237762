"""Whole words: the features of `naive-bayes`, and the counts that explain `weighted`."""

import re
from zlib import crc32

import numpy as np

from spamd.classify.recipe import Recipe
from spamd.classify.table import Slots
from spamd.mail.message import Mail

_WORD = re.compile(r"\w+")


def word_slots(mail: Mail, recipe: Recipe, region: range) -> Slots:
    """The slot of each word in the subject and the text, repeats included."""
    words = _WORD.findall(f"{recipe.subject(mail.subject)} {mail.text}".lower())
    hashes = np.fromiter(map(crc32, map(str.encode, words)), np.uint32, len(words))
    return hashes % np.uint32(len(region)) + np.uint32(region.start)
