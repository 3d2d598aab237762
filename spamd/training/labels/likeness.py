"""Whether a message is like a sender's earlier ones, or only has its From."""

import re
from collections.abc import Iterable

from spamd.mail.message import Mail

_WORD = re.compile(r"\w+")
_WORDS_A_PHRASE = 4
_MAX_CHARS = 50_000  # at each end
_LEAST_SHARE = 0.05
"""Of 210 real newsletters, 95% have over 0.07 of their phrases from the five issues before, mostly
in their footers. Real spam has at most 0.04 of its phrases from those."""


def is_like(mail: Mail, earlier: Iterable[Mail]) -> bool:
    own = _phrases(mail)
    shared = own & set().union(*map(_phrases, earlier))
    return len(shared) > _LEAST_SHARE * len(own)


def _phrases(mail: Mail) -> set[tuple[str, ...]]:
    text = mail.text.lower()
    words = _WORD.findall(text[:_MAX_CHARS] + text[_MAX_CHARS:][-_MAX_CHARS:])
    return set(zip(*(words[start:] for start in range(_WORDS_A_PHRASE)), strict=False))
