"""HTML to its text and link targets, in time and memory linear in its length.

This follows the HTML tokenizer and builds no tree: docs/design.md shows what 27 KB of crafted
markup costs a tree builder. Every quantifier is possessive, so nothing backtracks.
"""

import html
import re
from itertools import repeat

_NAME_END = r"(?![^\s/>])"
# A quote opens a value only after "=", and a ">" inside one does not end the tag.
_ATTRIBUTES = r"""(?:[^>=]*+=(?:"[^"]*+"|\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+)))*+[^>]*+"""
_UNSHOWN = "|".join(
    rf"{name}{_NAME_END}[^<]*+(?:<(?!/{name}{_NAME_END})[^<]*+)*+[^>]*+"
    for name in ("style", "script", "title")
)
_MARKUP = re.compile(
    rf"""<(?:
        (?=[aAiIfF])(?i:a|area|img|form){_NAME_END}({_ATTRIBUTES})
      | (?=[sStT][tTcCiI])(?i:{_UNSHOWN})
      | /?+([a-zA-Z][^\s/>]*+)(?:(?=>)|{_ATTRIBUTES})
      | !--(?:-?(?=>)|[^-]*+(?:-(?!-!?>)[^-]*+)*+[^>]*+)
      | [!?/][^>]*+
    )>?""",
    re.VERBOSE | re.ASCII,
)
# Any other tag, a made-up one included, can stand inside a word without breaking it.
_BLOCK_TAGS = (
    "address article aside blockquote body br button caption center dd div dl dt fieldset "
    "figcaption figure footer h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section "
    "table td textarea th tr ul"
)
_SEPARATORS = {
    spelling: " " for tag in _BLOCK_TAGS.split() for spelling in (tag, tag.upper(), tag.title())
}
_LONG_NUMBER = re.compile(r"&#(?=\d{10})0*+(\d{0,8})\d*+")


def read_html(markup: str) -> tuple[str, str]:
    """The text outside tags, comments, styles and scripts; and the attributes of links."""
    pieces = _MARKUP.split(markup)
    link_attributes = " ".join(filter(None, pieces[1::3]))
    del pieces[1::3]
    pieces[1::2] = map(_SEPARATORS.get, pieces[1::2], repeat(""))
    return _unescaped("".join(pieces)), _unescaped(link_attributes, only_numeric=True)


def _unescaped(text: str, *, only_numeric: bool = False) -> str:
    if "&#" in text:
        text = _LONG_NUMBER.sub(r"&#0\1", text)  # int() raises on 4,300 digits
    elif only_numeric:  # query strings are full of "&", and a host is not written with names
        return text
    return html.unescape(text.replace("&nbsp;", " "))
