"""Follow the open elements of a page, to find the text that its styles hide."""

from collections.abc import Sequence
from itertools import chain

from spamd.mail.budget import Budget
from spamd.mail.sheets import read_sheet
from spamd.mail.styles import Look, Styling, look_inside, styling_of

BLOCKS = frozenset(
    "address article aside blockquote body br button caption center dd div dl dt fieldset "
    "figcaption figure footer h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section "
    "table td textarea th tr ul".split()
)
"""Any other tag, a made-up one included, can stand inside a word without breaking it."""
_EMPTY = frozenset(("", *"area base br col embed hr img input link meta source track wbr".split()))
_NEVER_CLOSED = frozenset(("body", "html"))
_ENDS = dict.fromkeys(BLOCKS - _EMPTY, "/p") | {
    name: f"/{name}" for name in "td th tr li dd dt a".split()
}
"""The closing tag that each opening tag implies, if its element is the innermost block."""
_MAX_INLINE_DEPTH = 7
_NO_TAG = ">"


def _closer(name: str) -> str:
    """The tag that closes what this one opens. Empty if it opens nothing."""
    if name in _EMPTY or name[0] == "/":
        return ""
    return _NO_TAG + name if name in _NEVER_CLOSED else f"/{name}"


_BLOCK_CLOSERS = frozenset(map(_closer, BLOCKS))


def hidden_after(
    names: Sequence[str], attributes: Sequence[str | None], css: str, budget: Budget
) -> list[bool]:
    """For each tag, whether the text after it is hidden. A closing tag's name has its slash.

    Once the budget is spent, no further element has a style of its own.
    """
    looks = _Looks(css, budget)
    steps, hides = looks.steps, looks.hides
    roles = {name: (_closer(name), _ENDS.get(name, name)) for name in set(names)}
    counts = dict.fromkeys(chain.from_iterable(roles.values()), 0)  # of open elements, by closer
    innermost, look = _NO_TAG, 0
    around: list[tuple[str, int]] = []  # those two, as they were before each open element
    found = []
    for name, own in zip(names, attributes, strict=True):
        if name == innermost:
            counts[name] -= 1
            innermost, look = around.pop()
        else:
            closer, ended = roles[name]
            if counts[ended] and (ended == name or _is_innermost(ended, innermost, around)):
                closed = ""
                while closed != ended:
                    closed = innermost
                    counts[closed] -= 1
                    innermost, look = around.pop()
            if closer:
                around.append((innermost, look))
                counts[closer] += 1
                innermost = closer
                inner = steps.get((look, name, own))
                look = looks.inside(look, name, own) if inner is None else inner
        found.append(hides[look])
    return found


def _is_innermost(closer: str, innermost: str, around: list[tuple[str, int]]) -> bool:
    """Whether that element, which is open, has no block open inside it."""
    depth = 1
    while innermost != closer and innermost not in _BLOCK_CLOSERS and depth < _MAX_INLINE_DEPTH:
        innermost = around[-depth][0]
        depth += 1
    return innermost == closer


class _Looks:
    """Numbers the looks of one page, and works each out once."""

    def __init__(self, css: str, budget: Budget) -> None:
        self._budget = budget
        self.steps: dict[tuple[int, str, str | None], int] = {}
        """From a look and an opening tag, to the look inside."""
        self.hides = [False]
        self._sheet = read_sheet(css if budget.spend(len(css) // 5) else "")
        self._looks = [Look()]
        self._numbers = {Look(): 0}
        # Links and images differ in their addresses, but seldom in their styling.
        self._styled: dict[tuple[int, str, Styling], int] = {}

    def inside(self, outer: int, name: str, attributes: str | None) -> int:
        if not self._budget.spend(3 + len(attributes or "") // 20):
            return outer
        styling = styling_of(attributes) if attributes else ()
        number = self._styled.get((outer, name, styling))
        if number is None:
            inner = look_inside(self._looks[outer], name, styling, self._sheet, self._budget)
            number = self._styled[outer, name, styling] = self._number(inner)
        self.steps[outer, name, attributes] = number
        return number

    def _number(self, look: Look) -> int:
        number = self._numbers.setdefault(look, len(self._looks))
        if number == len(self._looks):
            self._looks.append(look)
            self.hides.append(look.is_hidden)
        return number
