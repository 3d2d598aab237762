"""Whole words: the features of `naive-bayes`, and the counts that explain `weighted`."""

import re
from zlib import crc32

import numpy as np

from spamd.classify.recipe import Recipe
from spamd.classify.table import Slots, distinct
from spamd.mail.message import Mail

_WORD = re.compile(r"\w+")


def word_slots(mail: Mail, recipe: Recipe, region: range, *, repeats: bool) -> Slots:
    """The slot of each word in the subject and the text."""
    text = f"{recipe.subject(mail.subject)} {mail.text}"
    # Dropping most repeats first costs far less than finding the words in them.
    words = _WORD.findall((text if repeats else " ".join(set(text.split()))).lower())
    hashes = np.fromiter(map(crc32, map(str.encode, words)), np.uint32, len(words))
    slots = hashes % np.uint32(len(region)) + np.uint32(region.start)
    return slots if repeats else distinct(slots)
