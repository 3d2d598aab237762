"""HTML to its text and link targets, in time and memory linear in its length.

This follows the HTML tokenizer and builds no tree: docs/design.md shows what 27 KB of crafted
markup costs a tree builder.
"""

import re
from itertools import compress
from typing import NamedTuple

from spamd.mail.budget import Budget
from spamd.mail.entities import unescaped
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
        (?=[sStTxXpPiInN][tTcCiIeEmMlLfFoO])(?i:
            ({_UNSHOWN})>?
          | ({_LITERAL}){_NAME_END}{_ATTRIBUTES}>([^<]*+(?><(?!/\2{_NAME_END})[^<]*+)*+)
        )
      | (/?+[a-zA-Z][^\s/>]*+)(?:>|({_ATTRIBUTES})>?)
      | {_COMMENT}>
      | [!?/][^>]*+>?
    )""",
    re.VERBOSE | re.ASCII,
)
_SEPARATORS = frozenset(slash + tag for tag in BLOCKS for slash in ("", "/"))
_LINKS = frozenset(("a", "area", "img", "form"))
_LETTERS = re.compile(r"\w+")
_SHEET = re.compile(r"(?is)style(?![^>]*?media\s*+=(?!\W*+(?:screen|all)\s*+[\"'>]))[^>]*+>(.*)<")
"""One that is not for print or for some screens only."""
_MAX_KEPT_TAGS = 5000
_PREHEADER_MARKUP_CHARS = 20_000
PREHEADER_CHARS = 300
"""Newsletters hide a line that the inbox shows beside the subject. So much counts as shown."""


class Content(NamedTuple):
    text: str
    links: str
    """Their attributes."""


class _Tags(NamedTuple):
    """A page as lists with an entry for each tag, comment, style or script."""

    lead: str
    """The text before the first."""
    names: list[str]
    attributes: list[str | None]
    stand_ins: list[str]
    """What each leaves in the text."""
    texts: list[str]
    """What follows each."""
    unshown: list[str]
    """The styles, scripts and titles only."""


class Page:
    """Reads markup once. Following its styles costs as much again, so that waits until asked."""

    def __init__(self, markup: str, budget: Budget) -> None:
        tags = _tags_of(markup)
        self.whole = self._shown = _content(tags, budget)
        """What stands outside tags, comments, styles and scripts."""
        self._unread: _Tags | None = tags
        self._budget = budget
        if len(tags.names) > _MAX_KEPT_TAGS:  # a batch of such pages would fill the memory
            self.shown()

    def shown(self) -> Content:
        """The whole, less what is hidden."""
        if self._unread and (visible := _without_hidden(self._unread, self._budget)):
            self._shown = _content(visible, self._budget)
        self._unread = None
        return self._shown


def _tags_of(markup: str) -> _Tags:
    pieces = _MARKUP.split(markup)  # text, then the pattern's five groups, and so on
    spellings, literals = pieces[4::6], pieces[3::6]
    lowered = {name: (name or "").lower() for name in set(spellings)}
    names = [lowered[name] for name in spellings]
    stand_ins = [" " if name in _SEPARATORS else "" for name in names]
    if any(literals):
        stand_ins = [literal or blank for literal, blank in zip(literals, stand_ins, strict=True)]
    unshown = list(filter(None, pieces[1::6]))
    return _Tags(pieces[0], names, pieces[5::6], stand_ins, pieces[6::6], unshown)


def _content(tags: _Tags, budget: Budget) -> Content:
    pieces = [tags.lead] * (2 * len(tags.names) + 1)
    pieces[1::2], pieces[2::2] = tags.stand_ins, tags.texts
    pairs = zip(tags.names, tags.attributes, strict=True)
    links = " ".join([own for name, own in pairs if own and name in _LINKS])
    # Query strings are full of "&", and a host is not written with named references.
    has_numbers = "#" in links and "&#" in links
    text = unescaped("".join(pieces), budget)
    return Content(text, unescaped(links, budget) if has_numbers else links)


def _without_hidden(tags: _Tags, budget: Budget) -> _Tags | None:
    """None if no more than a preheader is hidden, or if the budget does not cover the tags."""
    if not budget.spend(len(tags.names)):
        return None
    sheets = filter(None, map(_SHEET.match, tags.unshown))
    css = " ".join(sheet[1] for sheet in sheets)
    hidden = hidden_after(tags.names, tags.attributes, css, budget)
    if _is_preheader("".join(compress(tags.texts, hidden)), budget):
        return None
    return tags._replace(
        texts=["" if gone else text for text, gone in zip(tags.texts, hidden, strict=True)],
        names=["" if gone else name for name, gone in zip(tags.names, hidden, strict=True)],
    )


def _is_preheader(text: str, budget: Budget) -> bool:
    """Its usual padding is blanks, joiners and soft hyphens."""
    if len(text) > _PREHEADER_MARKUP_CHARS:
        return False
    return sum(map(len, _LETTERS.findall(unescaped(text, budget)))) <= PREHEADER_CHARS
