"""Undo HTML's character references."""

import html
import re
import sys
from html.entities import html5

from spamd.mail.budget import Budget

_BARE_NAMES = "|".join(sorted((name for name in html5 if name[-1] != ";"), key=len, reverse=True))
"""A few short names may go without their semicolon, even in front of other letters."""
_BARE_NAME = re.compile(_BARE_NAMES)
_REFERENCE = re.compile(
    rf"&(#[0-9]++;?|#[xX][0-9a-fA-F]++;?|[a-zA-Z][a-zA-Z0-9]{{1,31}}+;|{_BARE_NAMES})"
)
_MAX_DIGITS = 8  # these are beyond Unicode already, and int() raises on 4,300


def unescaped(text: str, budget: Budget) -> str:
    """As `html.unescape`, which takes 0.7 s for a megabyte of references, but with plain blanks.

    References can spell the whole text, so they are undone even if that overdraws the budget.
    """
    if "&" not in text:
        return text
    pieces = _REFERENCE.split(text.replace("&nbsp;", " "))
    references = pieces[1::2]
    meanings = {each: (_numbered if each[0] == "#" else _named)(each) for each in set(references)}
    budget.spend(text.count("&") // 4 + 2 * len(meanings))
    pieces[1::2] = [meanings[each] for each in references]
    return "".join(pieces)


def _named(reference: str) -> str:
    if reference in html5:
        return html5[reference]
    name = _BARE_NAME.match(reference)
    return html5[name[0]] + reference[name.end() :] if name else f"&{reference}"


def _numbered(reference: str) -> str:
    digits = reference.strip("#xX;").lstrip("0")[:_MAX_DIGITS]
    code = int(digits or "0", 16 if reference[1] in "xX" else 10)
    if code > sys.maxunicode or 0xD800 <= code < 0xE000:
        return "\ufffd"
    is_control_or_noncharacter = code < 0xA0 or 0xFDD0 <= code < 0xFDF0 or code & 0xFFFF >= 0xFFFE
    return html.unescape(f"&#{code};") if is_control_or_noncharacter else chr(code)
