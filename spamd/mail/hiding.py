"""Follow the open elements of a page, to find the text that its styles hide."""

from collections.abc import Sequence

from spamd.mail.styles import Look, applied, declared, read_rules

MAX_TAGS = 30_000
MAX_STYLED_TAGS = 3000
"""Distinct ones. Past either limit, the rest of the page looks as it did at that point."""

_EMPTY = frozenset("area base br col embed hr img input link meta source track wbr".split())
_CLOSED_BY_THE_NEXT = frozenset("p td th tr li dd dt option a".split())
_NEVER_CLOSED = frozenset(("/body", "/html"))


def hidden_after(names: Sequence[str], attributes: Sequence[str | None], sheet: str) -> list[bool]:
    """For each tag, whether the text after it is hidden. A closing tag's name has its slash."""
    rules = read_rules(sheet) if sheet else {}
    looks = [(Look(), False)]
    numbers = {Look(): 0}
    steps: dict[tuple[int, str, str], int] = {}  # from one look, by a tag, to another
    opened: list[tuple[str, int]] = []  # each with the look around it
    counts: dict[str, int] = {}
    look = 0
    found = []
    for name, own in zip(names[:MAX_TAGS], attributes, strict=False):
        is_closing = name[:1] == "/"
        element = name[1:] if is_closing else name
        if counts.get(element) and (
            name not in _NEVER_CLOSED
            if is_closing
            else name in _CLOSED_BY_THE_NEXT and opened[-1][0] == name
        ):
            closed = ""
            while closed != element:
                closed, look = opened.pop()
                counts[closed] -= 1
        if name and not is_closing and name not in _EMPTY:
            opened.append((name, look))
            counts[name] = counts.get(name, 0) + 1
            if own or rules:
                if (step := (look, name, own or "")) not in steps:
                    if len(steps) == MAX_STYLED_TAGS:
                        break
                    inner = applied(looks[look][0], declared(*step[1:], rules))
                    steps[step] = numbers.setdefault(inner, len(looks))
                    if len(numbers) > len(looks):
                        looks.append((inner, inner.is_hidden))
                look = steps[step]
        found.append(looks[look][1])
    return found + [looks[look][1]] * (len(names) - len(found))
