"""Whole words: the features of `naive-bayes`, and the counts that explain `weighted`."""

import re
from zlib import crc32

import numpy as np

from spamd.classify.folding import folded
from spamd.classify.recipe import Recipe
from spamd.classify.table import Slots, distinct
from spamd.mail.message import Mail

_WORD = re.compile(r"\w+")


def words_of(mail: Mail, recipe: Recipe, *, repeats: bool) -> list[str]:
    """Those of the subject and the text. Without `repeats`, a few may still be there twice."""
    text = folded(f"{recipe.subject(mail.subject)} {mail.text}")
    # Dropping most repeats first costs far less than finding the words in them.
    return _WORD.findall(text if repeats else " ".join(set(text.split())))


def slots_of_words(words: list[str], region: range) -> Slots:
    hashes = np.fromiter(map(crc32, map(str.encode, words)), np.uint32, len(words))
    return hashes % np.uint32(len(region)) + np.uint32(region.start)


def word_slots(mail: Mail, recipe: Recipe, region: range, *, repeats: bool) -> Slots:
    slots = slots_of_words(words_of(mail, recipe, repeats=repeats), region)
    return slots if repeats else distinct(slots)
