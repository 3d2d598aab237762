"""As much of CSS as it takes to tell whether a reader would see an element's text."""

import re
from functools import lru_cache
from typing import NamedTuple

from spamd.mail.budget import Budget
from spamd.mail.entities import unescaped
from spamd.mail.sheets import BOX, MAX_VALUE_CHARS, OFFSETS, Declarations, Sheet, read_declarations

Colour = tuple[float, float, float]
Styling = tuple[tuple[str, str], ...]
"""The names and values of those attributes that can change a look."""

_LEAST_PIXELS = 3
_LEAST_OPACITY = 0.1
_LEAST_CONTRAST = 0.07
_OFF_SCREEN_PIXELS = 900
_USUAL_PIXELS = 16.0
_UNITS = {"pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 6, "vh": 6}
_MAX_CLASSES = 20

_BY_DEFAULT: dict[str, Declarations] = {
    "a": (("color", "blue"),),
    "template": (("display", "none"),),
}
_AS_PROPERTY = {"color": "color", "text": "color", "bgcolor": "background-color"}
_STYLING = frozenset(("style", "class", "id", "hidden", "background", "size", *_AS_PROPERTY))
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_LENGTH = re.compile(r"(?<![\w.#-])(?![1-9]00 )(-?\d*\.?\d+)([a-z%]*)")  # 400 is a font's weight
_COLOUR = re.compile(r"(rgb|hsl)a?\(([\d\s.,%/]{5,30})\)|#?[0-9a-f]{6}\b|#?\b[a-z0-9]{3,20}\b")
_HEX = re.compile(r"#?[0-9a-f]{6}")
_RGB = re.compile(r"rgb\(([0-9]++), ?([0-9]++), ?([0-9]++)\)")
_UNKNOWN_BACKGROUND = re.compile(r"url\((?!\))|gradient\(|var\(")
_NO_AREA = re.compile(r"rect\([01][^ ,]*+[ ,]++[01](?!\d)|inset\((?:50|100)%|scale[xy]?\(0\)")


class Look(NamedTuple):
    """What an element hands down to those inside it."""

    is_gone: bool = False
    """Nothing inside can undo this."""
    is_invisible: bool = False
    pixels: float = _USUAL_PIXELS
    colour: Colour | None = (0, 0, 0)
    """None is transparent."""
    background: Colour | None = (1, 1, 1)
    """None is unknown, such as an image."""
    around: frozenset[str] = frozenset()
    """The names, classes and ids of the open elements, as far as a rule asks for them."""

    @property
    def is_hidden(self) -> bool:
        if self.is_gone or self.is_invisible or self.pixels < _LEAST_PIXELS or not self.colour:
            return True
        if not self.background:
            return False
        pairs = zip(self.colour, self.background, strict=True)
        return max(abs(one - other) for one, other in pairs) < _LEAST_CONTRAST


def styling_of(attributes: str) -> Styling:
    found = _ATTRIBUTE.findall(attributes.lower())
    return tuple([(key, a or b or c) for key, a, b, c in found if key in _STYLING])


def look_inside(parent: Look, name: str, styling: Styling, sheet: Sheet, budget: Budget) -> Look:
    if not (styling or sheet.rules or name in _BY_DEFAULT):
        return parent
    values = dict(reversed(styling))
    declarations = _BY_DEFAULT.get(name, ()) + _of_attributes(name, values)
    if sheet.rules:
        classes = values.get("class", "").split(None, _MAX_CLASSES)
        own = {name, f"#{values.get('id')}", *(f".{each}" for each in classes)}
        declarations += sheet.declarations_for(own, parent.around, budget)
        if contexts := own & sheet.contexts:
            parent = parent._replace(around=parent.around | contexts)
    if style := values.get("style"):
        declarations += read_declarations(unescaped(style[:5000], budget))
    budget.spend(
        sum([15 if key.endswith(("color", "background")) else 2 for key, _ in declarations])
    )
    return _applied(parent, tuple(dict(declarations).items())) if declarations else parent


def _of_attributes(name: str, values: dict[str, str]) -> Declarations:
    own = [
        (css, values[key][:MAX_VALUE_CHARS]) for key, css in _AS_PROPERTY.items() if key in values
    ]
    if "hidden" in values:
        own.append(("display", "none"))
    if values.get("background"):
        own.append(("background-image", "url(attribute)"))
    if name == "font" and "size" in values:
        own.append(("font-size", "0" if values["size"] == "0" else "medium"))
    return tuple(own)


@lru_cache(maxsize=4096)
def _applied(parent: Look, declarations: Declarations) -> Look:
    style = {key.lstrip("!"): value for key, value in sorted(declarations, key=_is_important)}
    colour, background = parent.colour, parent.background
    if own := _colour(style.get("color", "")):
        colour = own[0] if own[1] >= _LEAST_OPACITY else None
    behind = [value for key, value in style.items() if key.startswith("background")]
    for own in filter(None, map(_colour, behind)):
        background = own[0] if own[1] > 0.5 else background
    visibility, size = style.get("visibility"), style.get("font-size", style.get("font"))
    return Look(
        parent.is_gone or _is_gone(style),
        visibility in ("hidden", "collapse") if visibility else parent.is_invisible,
        parent.pixels if size in (None, "inherit") else _pixels(size or "", parent.pixels),
        colour,
        None if any(map(_UNKNOWN_BACKGROUND.search, behind)) else background,
        parent.around,
    )


def _is_important(declaration: tuple[str, str]) -> bool:
    return declaration[0].startswith("!")


def _is_gone(style: dict[str, str]) -> bool:
    if style.get("display") == "none" or _pixels(style.get("opacity", ""), 1) < _LEAST_OPACITY:
        return True
    if any(abs(_pixels(style[key])) > _OFF_SCREEN_PIXELS for key in OFFSETS if key in style):
        return True
    if any(
        _NO_AREA.match(style[key]) for key in ("clip", "clip-path", "transform") if key in style
    ):
        return True
    is_clipped = style.get("overflow-y", style.get("overflow", "visible")) != "visible"
    return is_clipped and any(_pixels(style[k], 600) < _LEAST_PIXELS for k in BOX if k in style)


def _pixels(value: str, relative_to: float = _USUAL_PIXELS) -> float:
    length = _LENGTH.search(value)
    if not length:
        return _USUAL_PIXELS
    unit = {"em": relative_to, "%": relative_to / 100}.get(length[2], _UNITS.get(length[2], 1))
    return round(max(min(float(length[1]) * unit, 1000), -1000), 2)


@lru_cache(maxsize=1024)
def _colour(value: str) -> tuple[Colour, float] | None:
    """The one that the value begins with, and its opacity."""
    if not (match := _COLOUR.match(value)):
        return None
    text = match[0]
    # The library takes 40 µs for each, so the two usual forms are read here.
    if _HEX.fullmatch(text):
        return _opaque(*bytes.fromhex(text[-6:]))
    if integers := _RGB.fullmatch(text):
        return _opaque(*map(int, integers.groups()))
    from tinycss2.color3 import parse_color  # noqa: PLC0415 - plain mail need not wait for it

    if match[1]:  # the library wants commas, and the "a" only with a fourth number
        numbers = re.findall(r"[\d.%]+", match[2])
        text = f"{match[1]}{'a' * (len(numbers) == 4)}({','.join(numbers)})"
    found = parse_color(text)
    return (found[:3], found[3]) if isinstance(found, tuple) else None


def _opaque(red: int, green: int, blue: int) -> tuple[Colour, float]:
    return (red / 255, green / 255, blue / 255), 1.0
