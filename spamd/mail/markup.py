"""HTML to its text, link targets and layout, in time and memory linear in its length.

This follows the HTML tokenizer and builds no tree: docs/design.md shows what 27 KB of crafted
markup costs a tree builder.
"""

import re
from typing import NamedTuple

from spamd.mail.budget import Budget
from spamd.mail.entities import unescaped
from spamd.mail.links import as_followed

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
        (?=[sStTxXpPiInN][tTcCiIeEmMlLfFoO])(?i:
            (?:{_UNSHOWN})>?
          | ({_LITERAL}){_NAME_END}{_ATTRIBUTES}>([^<]*+(?><(?!/\1{_NAME_END})[^<]*+)*+)
        )
      | (/?+[a-zA-Z][^\s/>]*+)(?:>|({_ATTRIBUTES})>?)
      | {_COMMENT}>
      | [!?/][^>]*+>?
    )""",
    re.VERBOSE | re.ASCII,
)
_BLOCKS = (
    "address article aside blockquote body br button caption center dd div dl dt fieldset "
    "figcaption figure footer h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section "
    "table td text textarea th tr ul"
).split()
"""SVG's `text` is among them. Any other tag, even a made-up one, can stand inside a word."""
_SEPARATORS = frozenset(slash + tag for tag in _BLOCKS for slash in ("", "/"))
_LINKS = frozenset(("a", "area", "img", "form", "base", "meta"))


class Page(NamedTuple):
    text: str
    """What stands outside tags, comments, styles and scripts, whether it is hidden or not."""
    links: str
    """The attributes of the tags that may hold an address."""
    layout: str
    """The distinct names of its tags, and the distinct attributes of those that are no links."""
    images: int
    anchors: int


def read_page(markup: str, budget: Budget) -> Page:
    if "<![CDATA[" in markup and "<svg" in markup:  # HTML takes it for a comment, and SVG for text
        markup = markup.replace("<![CDATA[", "").replace("]]>", "")
    pieces = _MARKUP.split(markup)  # text, then the pattern's four groups, and so on
    literals, spellings, attributes = pieces[2::5], pieces[3::5], pieces[4::5]
    lowered = {name: (name or "").lower() for name in dict.fromkeys(spellings)}
    names = [lowered[name] for name in spellings]
    stand_ins = [" " if name in _SEPARATORS else "" for name in names]
    if any(literals):
        stand_ins = [literal or blank for literal, blank in zip(literals, stand_ins, strict=True)]
    texts = [""] * (2 * len(names) + 1)
    texts[::2], texts[1::2] = pieces[::5], stand_ins
    tags = dict.fromkeys(zip(names, attributes, strict=True))
    links = " ".join([own for name, own in tags if own and name in _LINKS])
    others = [own for name, own in tags if own and name not in _LINKS]
    # Query strings are full of "&", and a host is not written with named references.
    has_numbers = "#" in links and "&#" in links
    return Page(
        text=unescaped("".join(texts), budget),
        links=as_followed(unescaped(links, budget) if has_numbers else links),
        layout=" ".join([*lowered.values(), *others]),
        images=names.count("img"),
        anchors=names.count("a"),
    )
