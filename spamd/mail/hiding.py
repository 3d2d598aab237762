"""Follow the open elements of a page, to find the text that its styles hide."""

from collections.abc import Sequence

from spamd.mail.sheets import read_sheet
from spamd.mail.styles import Look, look_inside

MAX_TAGS = 20_000
MAX_DISTINCT_TAGS = 2000
"""Past either limit, the rest of the page looks as it did at that point."""

BLOCKS = frozenset(
    "address article aside blockquote body br button caption center dd div dl dt fieldset "
    "figcaption figure footer h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section "
    "table td textarea th tr ul".split()
)
"""Any other tag, a made-up one included, can stand inside a word without breaking it."""
_EMPTY = frozenset(("", *"area base br col embed hr img input link meta source track wbr".split()))
_NEVER_CLOSED = frozenset(("/body", "/html"))
_ENDS = dict.fromkeys(BLOCKS - _EMPTY, "p") | {name: name for name in "td th tr li dd dt a".split()}
"""The element that each opening tag closes, if that is the innermost block."""
_MAX_INLINE_DEPTH = 8


def hidden_after(names: Sequence[str], attributes: Sequence[str | None], css: str) -> list[bool]:
    """For each tag, whether the text after it is hidden. A closing tag's name has its slash."""
    looks = _Looks(css)
    opened: list[tuple[str, int]] = []  # each with the look around it
    counts: dict[str, int] = {}
    look = 0
    found = []
    for name, own in zip(names[:MAX_TAGS], attributes, strict=False):
        is_closing = name[:1] == "/"
        ended = name[1:] if is_closing else _ENDS.get(name, "")
        if counts.get(ended) and (
            name not in _NEVER_CLOSED if is_closing else _is_innermost(ended, opened)
        ):
            closed = ""
            while closed != ended:
                closed, look = opened.pop()
                counts[closed] -= 1
        if not (is_closing or name in _EMPTY):
            opened.append((name, look))
            counts[name] = counts.get(name, 0) + 1
            look = looks[look, name, own]
        found.append(look)
    found += [look] * (len(names) - len(found))
    return list(map(looks.hides.__getitem__, found))


def _is_innermost(name: str, opened: list[tuple[str, int]]) -> bool:
    for inner, _ in opened[:-_MAX_INLINE_DEPTH:-1]:
        if inner == name or inner in BLOCKS:
            return inner == name
    return False


class _Looks(dict[tuple[int, str, str | None], int]):
    """From the number of a look and an opening tag, to the number of the look inside."""

    def __init__(self, css: str) -> None:
        self.hides = [False]
        self._sheet = read_sheet(css)
        self._looks = [Look()]
        self._numbers = {Look(): 0}

    def __missing__(self, step: tuple[int, str, str | None]) -> int:
        outer, name, attributes = step
        if len(self) >= MAX_DISTINCT_TAGS:
            return outer
        inner = look_inside(self._looks[outer], name, attributes or "", self._sheet)
        self[step] = number = self._numbers.setdefault(inner, len(self._looks))
        if number == len(self._looks):
            self._looks.append(inner)
            self.hides.append(inner.is_hidden)
        return number
