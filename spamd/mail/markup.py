"""HTML to its text, link targets and layout, in time and memory linear in its length.

This follows the HTML tokenizer and builds no tree: docs/design.md shows what 27 KB of crafted
markup costs a tree builder. All text here is UTF-8.
"""

import cython
from cython import bint, long, uchar
from msgspec import Struct

from spamd.mail.entities import unescaped
from spamd.mail.links import as_followed
from spamd.mail.search import find

# The kinds of tags.
_INLINE = cython.declare(long, 0)  # can stand inside a word, as any made-up tag can
_BLOCK = cython.declare(long, 1)
_ANCHOR = cython.declare(long, 2)
_IMAGE = cython.declare(long, 3)
_OTHER_LINK = cython.declare(long, 4)
_UNSHOWN = cython.declare(long, 5)
_LITERAL = cython.declare(long, 6)  # in its element, "<" opens nothing

_BLOCKS = (
    b"address article aside blockquote body br button caption center dd div dl dt fieldset "
    b"figcaption figure footer h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section "
    b"table td text textarea th tr ul"
).split()
"""SVG's `text` is among them."""
_KINDS = {
    **{slash + name: _BLOCK for name in _BLOCKS for slash in (b"", b"/")},
    b"a": _ANCHOR,
    b"img": _IMAGE,
    **dict.fromkeys((b"area", b"form", b"base", b"meta"), _OTHER_LINK),
    **dict.fromkeys((b"style", b"script", b"title"), _UNSHOWN),
    **dict.fromkeys(b"textarea xmp plaintext iframe noembed noframes".split(), _LITERAL),
}


class Page(Struct, frozen=True, gc=False):
    text: bytes
    """What stands outside tags, comments, styles and scripts, whether it is hidden or not."""
    links: bytes
    """The attributes of the tags that may hold an address."""
    layout: bytes
    """The distinct names of its tags, and the distinct attributes of those that are no links."""
    images: int
    anchors: int


def read_page(markup: bytes) -> Page:
    if find(markup, b"<![CDATA[") >= 0 and b"<svg" in markup:
        # HTML takes it for a comment, and SVG for text.
        markup = markup.replace(b"<![CDATA[", b"").replace(b"]]>", b"")
    return _Reader(markup).read()


@cython.final
@cython.cclass
class _Reader:
    _markup: bytes
    _texts: list[bytes]
    _links: dict[bytes, bool]
    _layout: dict[bytes, bool]
    _kinds: dict[bytes, int]
    _images: long
    _anchors: long

    def __init__(self, markup: bytes) -> None:
        self._markup = markup
        self._texts = []
        self._links = {}
        self._layout = {}
        self._kinds = {}  # by each spelling that the page has used
        self._images = self._anchors = 0

    def read(self) -> Page:
        markup = self._markup
        at: long = 0
        while at < len(markup):
            opening = _next_opening(markup, at)
            if opening > at:
                self._texts.append(markup[at:opening])
            at = opening if opening == len(markup) else self._read_markup(opening + 1)
        links = b" ".join(self._links)
        # Query strings are full of "&", and a host is not written with named references.
        has_numbers = find(links, b"&#") >= 0
        return Page(
            text=unescaped(b"".join(self._texts)),
            links=as_followed(unescaped(links) if has_numbers else links),
            layout=b" ".join(self._layout),
            images=self._images,
            anchors=self._anchors,
        )

    @cython.cfunc
    def _read_markup(self, start: long) -> long:
        """Reads what follows a "<", and returns where text goes on."""
        markup = self._markup
        if _is_letter_at(markup, start + (markup[start] == ord("/"))):
            return self._read_tag(start)
        if markup.startswith(b"!--", start) and (end := _end_of_comment(markup, start + 3)) >= 0:
            return end
        return _next(markup, ord(">"), start) + 1

    @cython.cfunc
    def _read_tag(self, start: long) -> long:
        markup = self._markup
        name_end: long = start + 1
        while not _ends_name(markup, name_end):
            name_end += 1
        name = markup[start:name_end]
        kind = self._kind_of(name)
        if kind == _UNSHOWN:
            # It hides text only if it is closed, as some readers show the rest.
            following = _next_tag_named(markup, name.lower(), name_end, or_opening=True)
            if markup.startswith(b"</", following):
                return _next(markup, ord(">"), following) + 1
            self._layout[name] = True
        end = _end_of_attributes(markup, name_end)
        if kind == _LITERAL and end < len(markup):
            closing = _next_tag_named(markup, name.lower(), end, or_opening=False)
            self._texts.append(markup[end + 1 : closing])
            return closing
        if kind == _BLOCK:
            self._texts.append(b" ")
        self._anchors += kind == _ANCHOR
        self._images += kind == _IMAGE
        if end > name_end:
            is_link = kind in (_ANCHOR, _IMAGE, _OTHER_LINK)
            (self._links if is_link else self._layout)[markup[name_end:end]] = True
        return end + 1

    @cython.cfunc
    def _kind_of(self, name: bytes) -> long:
        known = self._kinds.get(name)
        if known is not None:
            return known
        kind: long = _KINDS.get(name.lower(), _INLINE)
        self._kinds[name] = kind
        if kind not in (_UNSHOWN, _LITERAL):
            self._layout[name] = True
        return kind


@cython.cfunc
def _next_opening(markup: bytes, at: long) -> long:
    """The next "<" that opens a tag, a comment or the like; or the end."""
    while (at := _next(markup, ord("<"), at)) < len(markup) - 1:
        if _is_letter_at(markup, at + 1) or markup[at + 1] in b"/!?":
            return at
        at += 1
    return len(markup)


@cython.cfunc
def _end_of_attributes(markup: bytes, at: long) -> long:
    """The ">" that ends the tag, or the end. One inside a quoted value does not."""
    while at < len(markup) and markup[at] != ord(">"):
        if _ends_name(markup, at):
            at += 1
            continue
        at += 1  # a name may begin with "="
        while not _ends_name(markup, at) and markup[at] != ord("="):
            at += 1
        at = _skip_spaces(markup, at)
        if at < len(markup) and markup[at] == ord("="):
            at = _end_of_value(markup, _skip_spaces(markup, at + 1))
    return at


@cython.cfunc
def _end_of_value(markup: bytes, at: long) -> long:
    if at < len(markup) and markup[at] in b"\"'":
        closing = _next(markup, markup[at], at + 1)
        if closing < len(markup):
            return closing + 1
    while at < len(markup) and markup[at] not in b"> \t\n\v\f\r":
        at += 1
    return at


@cython.cfunc
def _end_of_comment(markup: bytes, start: long) -> long:
    """Past its ">", or -1. The search gives up at the next comment, or it would be quadratic."""
    if markup.startswith((b">", b"->"), start):
        return _next(markup, ord(">"), start) + 1
    at: long = start
    while (at := _next(markup, ord("-"), at)) < len(markup):
        if markup.startswith(b"-->", at) or markup.startswith(b"--!>", at):
            return _next(markup, ord(">"), at) + 1
        if markup.startswith(b"<!", at - 2):
            break
        at += 1
    return -1


@cython.cfunc
def _next_tag_named(markup: bytes, name: bytes, at: long, or_opening: bint) -> long:
    """The "<" of the next closing tag with this lower-case name, or the end."""
    while (at := markup.find(b"<", at)) >= 0:
        is_closing = markup.startswith(b"</", at)
        start: long = at + 1 + is_closing
        end: long = start + len(name)
        is_candidate = (is_closing or or_opening) and _ends_name(markup, end)
        if is_candidate and markup[start:end].lower() == name:
            return at
        at += 1
    return len(markup)


@cython.cfunc
@cython.inline
def _next(markup: bytes, byte: uchar, at: long) -> long:
    """Where that byte comes next, or the end."""
    while at < len(markup) and markup[at] != byte:
        at += 1
    return at


@cython.cfunc
@cython.inline
def _skip_spaces(markup: bytes, at: long) -> long:
    while at < len(markup) and markup[at] in b" \t\n\v\f\r":
        at += 1
    return at


@cython.cfunc
@cython.inline
def _ends_name(markup: bytes, at: long) -> bint:
    return at >= len(markup) or markup[at] in b"/> \t\n\v\f\r"


@cython.cfunc
@cython.inline
def _is_letter_at(markup: bytes, at: long) -> bint:
    return at < len(markup) and ord("a") <= markup[at] | 0x20 <= ord("z")
