"""Read the CSS that can hide text: declarations, and the rules of style sheets."""

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from spamd.mail.budget import Budget

Declarations = tuple[tuple[str, str], ...]
"""Property and value. The name of an important one begins with "!"."""

MAX_SELECTORS = 1000
MAX_VALUE_CHARS = 60
BOX = ("width", "height", "max-width", "max-height")
OFFSETS = ("left", "right", "top", "text-indent", "margin", "margin-left", "margin-top")
_PROPERTIES = frozenset(
    "display visibility opacity overflow overflow-y clip clip-path transform font font-size color "
    "background background-color background-image".split()
).union(BOX, OFFSETS)

_COMMENT = re.compile(r"/\*(?s:.*?)(?:\*/|\Z)|<!--|-->")
_DECLARATION = re.compile(r"(?<![\w-])([a-z-]++)\s*+:\s*+([^;!]*+)(!?)")
_ALWAYS = re.compile(r"\s*+@media(?:\s++only)?\s++(?:screen|all)\s*+")
_SIMPLE_SELECTOR = re.compile(r"[\w\s.#>-]{1,200}+")
_KEY = re.compile(r"[.#]?[\w-]++")


class Rule(NamedTuple):
    classes: int
    """How many of its own keys are classes or ids. Rules sort by this, then by their number."""
    number: int
    own: frozenset[str]
    """The tag name, .classes and #id that an element must have."""
    around: frozenset[str]
    """Those that the elements around it must have."""
    declarations: Declarations


@dataclass(slots=True)
class Sheet:
    rules: dict[str, list[Rule]] = field(default_factory=lambda: defaultdict(list))
    """Each under one of its own keys."""
    contexts: set[str] = field(default_factory=set)
    """All that some rule asks of the elements around."""

    def declarations_for(self, own: Set[str], around: Set[str], budget: Budget) -> Declarations:
        candidates = [rule for key in own for rule in self.rules.get(key, ())]
        budget.spend(len(candidates) + len(around) // 20)
        rules = [rule for rule in candidates if rule.own <= own and rule.around <= around]
        return tuple([each for rule in sorted(rules) for each in rule.declarations])


@lru_cache(maxsize=4)  # a mailing comes many times in a row
def read_sheet(text: str) -> Sheet:
    """A rule counts only if it surely applies: not on a condition, a sibling or an attribute."""
    sheet = Sheet()
    for number, (selector, declarations) in zip(range(MAX_SELECTORS), _rules(text), strict=False):
        if _SIMPLE_SELECTOR.fullmatch(selector):
            *outer, last = selector.replace(">", " ").split() or [""]
            own, around = frozenset(_KEY.findall(last)), frozenset(_KEY.findall(" ".join(outer)))
            if own:
                classes = sum(key[0] in ".#" for key in own)
                rule = Rule(classes, number, own, around - {"html", "body"}, declarations)
                sheet.rules[min(own)].append(rule)
                sheet.contexts |= around
    return sheet


def read_declarations(text: str) -> Declarations:
    found = _DECLARATION.findall(_COMMENT.sub("", text) if "/*" in text else text)
    last = {
        important + key: value[:MAX_VALUE_CHARS].strip()
        for key, value, important in found
        if key in _PROPERTIES
    }
    return tuple(last.items())


def _rules(text: str) -> Iterator[tuple[str, Declarations]]:
    applies: list[bool] = []  # for each open @-block
    for block in _COMMENT.sub(" ", text.lower()).split("}", 10 * MAX_SELECTORS):
        *heads, body = block.split("{", 3)
        if not heads:
            del applies[-1:]
            continue
        for head in heads[:-1]:
            applies.append(all(applies[-1:]) and bool(_ALWAYS.fullmatch(head.rpartition(";")[2])))
        if all(applies[-1:]) and (declarations := read_declarations(body)):
            for selector in heads[-1].rpartition(";")[2].split(",", MAX_SELECTORS):
                yield selector.strip(), declarations
