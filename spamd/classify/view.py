"""What a recipe lets the `weighted` classifier see of a message."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec import Struct

from spamd.classify.recipe import Recipe
from spamd.mail.charsets import decode_words
from spamd.mail.headers import STANDARD, Field
from spamd.mail.markup import Page
from spamd.mail.message import Mail
from spamd.mail.outline import Part

_MANY_FIELDS = 32
_MAX_OTHER_FIELDS = 20
_PADDED_FIELDS = 60
"""With more than this that are not standard, the real ones cannot be told from the junk."""
_COMMENT_OR_QUOTED = re.compile(rb'"(?>\\.|[^"\\])*+"?|\((?>\\.|[^)\\])*+\)?')
"""Servers repeat the sender's own words in these."""
_MAX_COPIES = 3
HEADING_CHARS = 200


class View(Struct, frozen=True, gc=False):
    subject: str
    sender: str
    """From, decoded."""
    heading: bytes
    """What an inbox shows of it. This and the next two are UTF-8, and end in a blank."""
    short_sender: bytes
    text: bytes
    """With the subject in front."""
    fields: list[Field]
    parts: list[Part]
    pages: Sequence[Page]
    link_hosts: list[str]
    authentication: bytes
    """The results of the site's own server, if there are any."""


def view_of(mail: Mail, recipe: Recipe) -> View:
    subject, fields = recipe.subject(mail.subject), mail.fields
    if recipe.ignore_headers:
        fields = [field for field in fields if not _matches(field[0], recipe.ignore_headers)]
    if len(fields) > _MANY_FIELDS:
        fields = _without_padding(fields)
    senders = [value for name, value in fields if name == b"from"]
    sender = decode_words(senders[-1]) if senders else ""
    short_sender = f"{sender[:HEADING_CHARS]} ".encode()
    return View(
        subject,
        sender,
        b" ".join((subject[:HEADING_CHARS].encode(), short_sender)),
        short_sender,
        b" ".join((subject.encode(), mail.utf8, b"")),
        fields,
        mail.parts,
        mail.pages,
        mail.link_hosts,
        own_results(mail.authentication, recipe.authserv_id) if recipe.authserv_id else b"",
    )


def _without_padding(fields: list[Field]) -> list[Field]:
    """Each further field would make all the others count less."""
    others = len([name for name, _ in fields if name not in STANDARD])
    room = dict.fromkeys(STANDARD, _MAX_COPIES)
    room[b""] = _MAX_OTHER_FIELDS if others <= _PADDED_FIELDS else 0
    kept = []
    for field in fields:
        kind = field[0] if field[0] in STANDARD else b""
        if room[kind]:
            room[kind] -= 1
            kept.append(field)
    return kept


def own_results(value: bytes, authserv_id: str) -> bytes:
    server, _, results = value.lower().partition(b";")
    if _COMMENT_OR_QUOTED.sub(b" ", server.replace(b'"', b"")).split()[:1] != [
        authserv_id.encode()
    ]:
        return b""
    return _COMMENT_OR_QUOTED.sub(b"", results)


@lru_cache(maxsize=1024)
def _matches(name: bytes, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.decode(), pattern) for pattern in patterns)
