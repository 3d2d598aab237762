"""HTML to its text and link targets, in time and memory linear in its length.

This follows the HTML tokenizer and builds no tree: docs/design.md shows what 27 KB of crafted
markup costs a tree builder.
"""

import html
import re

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
        (?=[aAiIfF])(?i:a|area|img|form){_NAME_END}({_ATTRIBUTES})
      | (?=[sStT][tTcCiI])(?i:{_UNSHOWN})
      | (?=[tTxXpPiInN][eEmMlLfFoO])(?i:({_LITERAL}){_NAME_END}{_ATTRIBUTES}>
            ([^<]*+(?><(?!/\2{_NAME_END})[^<]*+)*+))
      | /?+([a-zA-Z][^\s/>]*+)(?:(?=>)|{_ATTRIBUTES})
      | {_COMMENT}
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
    pieces = _MARKUP.split(markup)  # text, then the pattern's four groups, and so on
    link_attributes = " ".join(filter(None, pieces[1::5]))
    shown: list[str | None] = [None] * (len(pieces) // 5 * 2 + 1)
    shown[::2] = pieces[::5]
    shown[1::2] = map(_SEPARATORS.get, pieces[4::5], pieces[3::5])
    text = "".join(filter(None, shown))
    return _unescaped(text), _unescaped(link_attributes, only_numeric=True)


def _unescaped(text: str, *, only_numeric: bool = False) -> str:
    if "&#" in text:
        text = _LONG_NUMBER.sub(r"&#0\1", text)  # int() raises on 4,300 digits
    elif only_numeric:  # query strings are full of "&", and a host is not written with names
        return text
    return html.unescape(text.replace("&nbsp;", " "))
