"""As much of CSS as it takes to tell whether a reader would see an element's text."""

import re
from functools import lru_cache
from typing import NamedTuple

from tinycss2.color3 import parse_color

Colour = tuple[float, float, float]
Declarations = tuple[tuple[str, str], ...]

MAX_RULES = 2000
_MAX_VALUE_CHARS = 60
_LEAST_PIXELS = 3
_LEAST_OPACITY = 0.1
_LEAST_CONTRAST = 0.07
_OFF_SCREEN_PIXELS = -500
_USUAL_PIXELS = 16.0
_UNITS = {"pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 6, "vh": 6}

_BOX = "width height max-width max-height"
_OFFSETS = ("left", "right", "top", "text-indent", "margin-left", "margin-top")
_PROPERTIES = frozenset(
    f"display visibility opacity overflow {_BOX} font font-size color background "
    "background-color background-image".split()
).union(_OFFSETS)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_MAY_STYLE = re.compile(r"style|color|class|hidden|size|background|\b(?:id|text)\b")
_AS_PROPERTY = {"color": "color", "text": "color", "bgcolor": "background-color"}
_COMMENT = re.compile(r"/\*(?s:.*?)(?:\*/|\Z)|<!--|-->")
_SELECTOR = re.compile(r"[\w-]*+([.#][\w-]++)|([a-z]\w*+)")
_LENGTH = re.compile(r"(?<![\w.#-])(-?\d*\.?\d+)([a-z%]*)")
_COLOUR = re.compile(r"[a-z]++\([^)]*+\)|#?\w++")
_BARE_HEX = re.compile(r"[0-9a-f]{6}")


class Look(NamedTuple):
    """What an element hands down to those inside it."""

    is_gone: bool = False
    """Nothing inside can undo this."""
    is_invisible: bool = False
    pixels: float = _USUAL_PIXELS
    colour: Colour | None = (0, 0, 0)
    """None is transparent."""
    background: Colour | None = (1, 1, 1)
    """None is an image."""

    @property
    def is_hidden(self) -> bool:
        if self.is_gone or self.is_invisible or self.pixels < _LEAST_PIXELS or not self.colour:
            return True
        if not self.background:
            return False
        pairs = zip(self.colour, self.background, strict=True)
        return max(abs(one - other) for one, other in pairs) < _LEAST_CONTRAST


def read_rules(sheet: str) -> dict[str, Declarations]:
    """By the tag name, .class or #id that a selector ends in. Rules within @media do not count."""
    rules: dict[str, Declarations] = {}
    depth = 0
    for block in _COMMENT.sub(" ", sheet.lower()).split("}", MAX_RULES)[:-1]:
        *heads, body = block.split("{")
        if not depth and len(heads) == 1 and (declarations := _declarations(body)):
            for selector in heads[0].rpartition(";")[2].split(",", 100)[:100]:
                if match := _SELECTOR.fullmatch((selector.replace(">", " ").split() or [""])[-1]):
                    key = match[1] or match[2]
                    rules[key] = tuple(dict(rules.get(key, ()) + declarations).items())
        depth = max(depth + len(heads) - 1, 0)
    return rules


def declared(name: str, attributes: str, rules: dict[str, Declarations]) -> Declarations:
    """For one opening tag; the later outrank the earlier."""
    found = (("color", "blue"),) if name == "a" else ()
    attributes = attributes.lower()
    if not _MAY_STYLE.search(attributes):
        return found + rules.get(name, ())
    values = {key: a or b or c for key, a, b, c in reversed(_ATTRIBUTE.findall(attributes))}
    own = [(_AS_PROPERTY[key], value) for key, value in values.items() if key in _AS_PROPERTY]
    if "hidden" in values:
        own.append(("display", "none"))
    if "background" in values:
        own.append(("background-image", "url("))
    if name == "font" and "size" in values:
        own.append(("font-size", "0" if values["size"] == "0" else "medium"))
    if rules:
        classes = (f".{each}" for each in values.get("class", "").split()[:20])
        for key in (name, *classes, f"#{values.get('id')}"):
            own += rules.get(key, ())
    own += _declarations(values.get("style", ""))
    return tuple({key: value[:_MAX_VALUE_CHARS] for key, value in (*found, *own)}.items())


@lru_cache(maxsize=4096)
def applied(parent: Look, declarations: Declarations) -> Look:
    style = dict(declarations)
    colour, background = parent.colour, parent.background
    if own := _colour(style.get("color", "")):
        colour = own[0] if own[1] >= _LEAST_OPACITY else None
    behind = " ".join(value for key, value in declarations if key.startswith("background"))
    if "url(" in behind or "gradient(" in behind:
        background = None
    elif (own := _colour(behind)) and own[1] > 0.5:
        background = own[0]
    visibility, size = style.get("visibility"), style.get("font-size", style.get("font"))
    return Look(
        parent.is_gone or _is_gone(style),
        visibility in ("hidden", "collapse") if visibility else parent.is_invisible,
        parent.pixels if size in (None, "inherit") else _pixels(size or "", parent.pixels),
        colour,
        background,
    )


def _declarations(text: str) -> Declarations:
    found = []
    for declaration in (_COMMENT.sub("", text) if "/*" in text else text).split(";", 100):
        key, _, value = declaration.partition(":")
        if (key := key.strip()) in _PROPERTIES:
            found.append((key, value.partition("!")[0].strip()[:_MAX_VALUE_CHARS]))
    return tuple(found)


def _is_gone(style: dict[str, str]) -> bool:
    if style.get("display") == "none" or _pixels(style.get("opacity", ""), 1) < _LEAST_OPACITY:
        return True
    if any(_pixels(style[key]) < _OFF_SCREEN_PIXELS for key in _OFFSETS if key in style):
        return True
    sides = (_pixels(style[key], 600) for key in _BOX.split() if key in style)
    return style.get("overflow") == "hidden" and any(side < _LEAST_PIXELS for side in sides)


def _pixels(value: str, relative_to: float = _USUAL_PIXELS) -> float:
    length = _LENGTH.search(value)
    if not length:
        return _USUAL_PIXELS
    unit = {"em": relative_to, "%": relative_to / 100}.get(length[2], _UNITS.get(length[2], 1))
    return round(min(float(length[1]) * unit, 1000), 2)


@lru_cache(maxsize=1024)
def _colour(value: str) -> tuple[Colour, float] | None:
    """The first that the value holds, and its opacity."""
    for word in _COLOUR.findall(value):
        found = parse_color(f"#{word}" if _BARE_HEX.fullmatch(word) else word)
        if isinstance(found, tuple):
            return found[:3], found[3]
    return None
