"""What a MIME part's headers say about it, under each reading that a mail reader may take."""

import re
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from msgspec import Struct

from spamd.mail.budget import Budget
from spamd.mail.headers import CONTENT_FIELDS, Field

_MAX_VALUE_BYTES = 128 << 10  # Postfix cuts a header at 100 KiB
_BRIEF_VALUE_BYTES = 60
"""Enough for a type and a charset."""
_MAX_FILENAME_BYTES = 400
_RELEVANT = frozenset(CONTENT_FIELDS)

_LEAD = rb"\s*+(?>\([^)]*+\)\s*+)*+"
_TYPE = re.compile(_LEAD + rb"([\w.+-]{1,40})\s*+/\s*+([\w.+-]{1,100})")
_TOKEN = re.compile(_LEAD + rb"[\"']?([\w.:+-]{1,40})")
_QUOTED = rb'(?>[^"\\]++|\\.)*+'
# Other quoted strings and comments are matched too, so that nothing is found inside them.
_PARAMETER = re.compile(
    rb"(?<=[;\s)])(boundary|charset|name|filename|delsp)(\*\d++)?(\*)?\s*+=\s*+"
    rb'(?:"(%s)"?|([^;\s]*+))|"%s"?|\([^()]*+\)' % (_QUOTED, _QUOTED),
    re.IGNORECASE,
)


class Declaration(Struct, frozen=True):
    type: str
    boundary: bytes | None = None
    charset: str = ""
    encoding: str = ""
    filename: bytes = b""
    attached: bool = False
    joins_lines: bool = False
    """Whether a line that ends in a blank runs on without it: flowed text with delsp=yes."""


Readings = tuple[Declaration, ...]
"""One; or two if a header is repeated, since some readers obey the first copy and some the last."""


def read_declarations(fields: list[Field], budget: Budget) -> Readings:
    relevant = [(name, value[:_MAX_VALUE_BYTES]) for name, value in fields if name in _RELEVANT]
    if not budget.spend(sum([_steps(value) for _, value in relevant])):
        relevant = [(name, value[:_BRIEF_VALUE_BYTES]) for name, value in relevant]
    last = dict(relevant)
    if len(last) == len(relevant):
        return (_read(*relevant),)
    return tuple(dict.fromkeys((_read(*dict(reversed(relevant)).items()), _read(*last.items()))))


def _steps(value: bytes) -> int:
    return 2 + len(value) // 5 + 4 * value.count(b";")


@lru_cache(maxsize=32)  # most parts declare one of a few things
def _read(*fields: Field) -> Declaration:
    values = dict(fields)
    content_type = values.get(b"content-type", b"")
    disposition = values.get(b"content-disposition", b"")
    match = _TYPE.match(content_type)
    kind = b"/".join(match.groups()).decode().lower() if match else "text/plain"
    parameters = _parameters(content_type)
    boundary = parameters.get(b"boundary") if kind.startswith("multipart/") else None
    own_name = disposition and _parameters(disposition).get(b"filename")
    filename = own_name or parameters.get(b"name", b"")
    return Declaration(
        kind,
        boundary and boundary.rstrip(),
        _token(parameters.get(b"charset", b"")),
        _token(values.get(b"content-transfer-encoding", b"")),
        filename[-_MAX_FILENAME_BYTES:],
        _token(disposition) == "attachment",
        _token(parameters.get(b"delsp", b"")) == "yes",
    )


def _token(value: bytes) -> str:
    match = _TOKEN.match(value) if value else None
    return match[1].decode().lower() if match else ""


def _parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters that we use, with RFC 2231 sections joined."""
    found: dict[bytes, bytes] = {}
    for name, section, extended, quoted, bare in _PARAMETER.findall(value.replace(b"\n", b"")):
        text = quoted.replace(b"\\", b"") or bare
        if extended:
            text = unquote_to_bytes(text.split(b"'", 2)[-1])
        key = name.lower()
        if section or key not in found:
            found[key] = found.get(key, b"") + text
    return found
