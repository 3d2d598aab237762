"""HTML to its text and link targets, in time and memory linear in its length.

This follows the HTML tokenizer and builds no tree: docs/design.md shows what 27 KB of crafted
markup costs a tree builder.
"""

import html
import re
from itertools import compress
from typing import NamedTuple

from spamd.mail.hiding import BLOCKS, hidden_after

_NAME_END = r"(?![^\s/>])"
# A quote opens a value only after a name and "=", and a ">" inside one does not end the tag.
_VALUE = r"""\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+)"""
_USUAL = r"""(?>[ ][a-z-]++="[^"]*+")*+"""  # adds nothing but speed
_ATTRIBUTES = rf"{_USUAL}(?:(?=>)|(?>[\s/]*+[^\s/>][^\s/>=]*+(?:{_VALUE}|))*+[\s/]*+)"
# These hide text only if they are closed, as some readers show the rest. The search for the end
# gives up at the next start, or it would be quadratic.
_COMMENT = r"!--(?:-?|[^-]*+(?>-(?!-!?>)(?<!<!-)[^-]*+)*+--!?)(?=>)"
_UNSHOWN = "|".join(
    rf"{name}{_NAME_END}[^<]*+(?><(?!/?{name}{_NAME_END})[^<]*+)*+</{name}[^>]*+"
    for name in ("style", "script", "title")
)
_LITERAL = "textarea|xmp|plaintext|iframe|noembed|noframes"
"""Elements in which "<" opens nothing."""
_MARKUP = re.compile(
    rf"""<(?:
        (?=[sStT][tTcCiI])((?i:{_UNSHOWN}))
      | (?=[tTxXpPiInN][eEmMlLfFoO])(?i:({_LITERAL}){_NAME_END}{_ATTRIBUTES}>
            ([^<]*+(?><(?!/\2{_NAME_END})[^<]*+)*+))
      | (/?+[a-zA-Z][^\s/>]*+)(?:(?=>)|({_ATTRIBUTES}))
      | {_COMMENT}
      | [!?/][^>]*+
    )>?""",
    re.VERBOSE | re.ASCII,
)
_SEPARATORS = {f"{slash}{tag}": " " for tag in BLOCKS for slash in ("", "/")}
_LINKS = frozenset(("a", "area", "img", "form"))
_LETTERS = re.compile(r"\w+")
_LONG_NUMBER = re.compile(r"&#(?=\d{10})0*+(\d{0,8})\d*+")
_SHEET = re.compile(r"(?is)style(?![^>]*?media\s*+=(?!\W*+(?:screen|all)\s*+[\"'>]))[^>]*+>(.*)<")
"""One that is not for print or for some screens only."""
_PREHEADER_MARKUP_CHARS = 20_000
PREHEADER_CHARS = 300
"""Newsletters hide a line that the inbox shows beside the subject. So much counts as shown."""


class Page(NamedTuple):
    text: str
    links: str
    """Their attributes."""


def read_html(markup: str, *, as_shown: bool = False) -> Page:
    """What stands outside tags, comments, styles and scripts; `as_shown`, less what is hidden."""
    pieces = _MARKUP.split(markup)  # text, then the pattern's five groups, and so on
    texts, attributes = pieces[::6], pieces[5::6]
    spellings = pieces[4::6]
    lowered = {name: (name or "").lower() for name in set(spellings)}
    names = list(map(lowered.__getitem__, spellings))
    is_link = list(map(_LINKS.__contains__, names))
    if as_shown:
        sheets = filter(None, map(_SHEET.match, filter(None, pieces[1::6])))
        hidden = hidden_after(names, attributes, " ".join(sheet[1] for sheet in sheets))
        if not _is_preheader("".join(compress(texts[1:], hidden))):
            texts[1:] = ["" if gone else text for text, gone in zip(texts[1:], hidden, strict=True)]
            is_link = [link and not gone for link, gone in zip(is_link, hidden, strict=True)]
    kept: list[str | None] = [None] * (2 * len(names) + 1)
    kept[::2], kept[1::2] = texts, map(_SEPARATORS.get, names, pieces[3::6])
    links = " ".join(filter(None, compress(attributes, is_link)))
    return Page(_unescaped("".join(filter(None, kept))), _unescaped(links, only_numeric=True))


def _is_preheader(text: str) -> bool:
    """Its usual padding is blanks, joiners and soft hyphens."""
    if len(text) > _PREHEADER_MARKUP_CHARS:
        return False
    return sum(map(len, _LETTERS.findall(_unescaped(text)))) <= PREHEADER_CHARS


def _unescaped(text: str, *, only_numeric: bool = False) -> str:
    if "&#" in text:
        text = _LONG_NUMBER.sub(r"&#0\1", text)  # int() raises on 4,300 digits
    elif only_numeric:  # query strings are full of "&", and a host is not written with names
        return text
    return html.unescape(text.replace("&nbsp;", " "))
