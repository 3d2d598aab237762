"""What a MIME part's headers say about it, under every reading that a mail reader may take."""

import re
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from msgspec import Struct

from spamd.mail.headers import Field

_MAX_VALUE_BYTES = 128 << 10  # Postfix cuts a header at 100 KiB
_RELEVANT = frozenset((b"content-type", b"content-transfer-encoding", b"content-disposition"))
_MAX_FILENAME_BYTES = 400

_LEAD = rb"\s*+(?:\([^)]*+\)\s*+)*+"
_TYPE = re.compile(_LEAD + rb"([\w.+-]{1,40})\s*+/\s*+([\w.+-]{1,100})")
_TOKEN = re.compile(_LEAD + rb"[\"']?([\w.:+-]{1,40})")
_PARAMETER = re.compile(
    rb"[;\s](boundary|charset|name|filename)(\*\d++)?(\*)?\s*+=\s*+"
    rb'(?:"((?:[^"\\]++|\\.)*+)"?|([^;\s]*+))',
    re.IGNORECASE,
)


class Declaration(Struct, frozen=True):
    types: tuple[str, ...]
    """One for each Content-Type header that differs; text/plain if there is none."""
    boundaries: tuple[bytes, ...] = ()
    charset: str = ""
    encoding: str = ""
    filename: bytes = b""
    attached: bool = False


def read_declaration(fields: list[Field]) -> Declaration:
    relevant = [(name, value[:_MAX_VALUE_BYTES]) for name, value in fields if name in _RELEVANT]
    if len(relevant) > len(_RELEVANT):  # readers obey the first copy of a field, or the last
        relevant = list(dict.fromkeys((*dict(reversed(relevant)).items(), *dict(relevant).items())))
    return _read(*relevant)


@lru_cache(maxsize=32)  # most parts declare one of a few things
def _read(*fields: Field) -> Declaration:
    types: list[str] = []
    boundaries = []
    charset = encoding = ""
    filename = b""
    attached = False
    for name, value in fields:
        if name == b"content-type":
            match = _TYPE.match(value)
            types.append(b"/".join(match.groups()).decode().lower() if match else "text/plain")
            parameters = _parameters(value)
            if types[-1].startswith("multipart/") and b"boundary" in parameters:
                boundaries.append(parameters[b"boundary"].rstrip())
            charset = charset or _token(parameters.get(b"charset", b""))
            filename = filename or parameters.get(b"name", b"")
        elif name == b"content-transfer-encoding":
            encoding = encoding or _token(value)
        elif name == b"content-disposition":
            attached = _token(value) == "attachment"
            filename = _parameters(value).get(b"filename", filename)
    return Declaration(
        tuple(dict.fromkeys(types)) or ("text/plain",),
        tuple(boundaries),
        charset,
        encoding,
        filename[-_MAX_FILENAME_BYTES:],
        attached,
    )


def _token(value: bytes) -> str:
    match = _TOKEN.match(value)
    return match[1].decode().lower() if match else ""


def _parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters that we use, with RFC 2231 sections joined."""
    found: dict[bytes, bytes] = {}
    value = value.replace(b"\n", b"")
    for name, section, extended, quoted, bare in _PARAMETER.findall(value):
        text = quoted.replace(b"\\", b"") or bare
        if extended:
            text = unquote_to_bytes(text.split(b"'", 2)[-1])
        key = name.lower()
        if section or key not in found:
            found[key] = found.get(key, b"") + text
    return found
