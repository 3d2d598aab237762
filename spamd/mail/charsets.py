"""Bytes to text: charsets, and the encoded words of headers. Nothing here raises on bad input."""

import binascii
import re
from contextlib import suppress
from itertools import groupby

from spamd.mail.transfer import undo_base64

_NO_LABEL = ("", "us-ascii")
_OFTEN_UTF_8 = frozenset((*_NO_LABEL, "utf-8", "iso-8859-1", "windows-1252"))
_ISO_2022_ESCAPE = 0x1B
_MAIL_CODECS = {
    "cp932": "whatwg-sjis",
    "cp936": "whatwg-gbk",
    "iso-2022-kr": "iso2022_kr",
    "ks_c_5601-1987": "whatwg-euc-kr",
    "utf-16": "utf-16",
    "utf-32": "utf-32",
}
"""Labels that mail programs write, and that the browsers' table lacks or refuses."""
_WORD = re.compile(
    rb"=\?([\w.:+-]{1,40}+)(?:\*[\w-]*+)?\?([bqBQ])\?((?>[^?]++|(?<!=)\?(?!=))*+)\?="
)


def as_utf8(content: bytes, charset: str) -> bytes:
    return content if _is_utf8(content, charset) else _decoded(content, charset).encode()


def decode_text(content: bytes, charset: str) -> str:
    return as_utf8(content, charset).decode()


def _is_utf8(content: bytes, charset: str) -> bool:
    if charset not in _OFTEN_UTF_8 or _ISO_2022_ESCAPE in content:
        return False
    try:
        return content.isascii() or bool(content.decode())
    except UnicodeDecodeError:
        return False


def _decoded(content: bytes, charset: str) -> str:
    """By its label. Where there is none, or the text does not fit it, by a browser's guess."""
    from turbohtml.detect import Detection, detect  # noqa: PLC0415 - UTF-8 need not wait for it

    if charset not in _NO_LABEL:
        with suppress(LookupError):
            text = content.decode(_MAIL_CODECS.get(charset, f"whatwg-{charset}"), "replace")
            if not _is_mostly_broken(text):
                return text
    guess = detect(content, Detection(excluded=frozenset(["replacement"])))
    return content.decode(guess.codec or "whatwg-utf-8")


def _is_mostly_broken(text: str) -> bool:
    """A few stray bytes are common, and would mislead the guess."""
    return 2 * text.count("\ufffd") > len(text) - len(text.encode("ascii", "ignore"))


def decode_words(value: bytes, charset: str = "") -> str:
    """A header value, with its RFC 2047 words decoded. `charset` is that of raw 8-bit bytes."""
    if value.find(b"=?") < 0:
        return decode_text(value, charset)
    pieces = _WORD.split(value)
    runs = [(charset, pieces[0])]
    groups = (pieces[first::4] for first in range(1, 5))
    for label, encoding, encoded, after in zip(*groups, strict=True):
        is_base64 = encoding in b"bB"
        content = undo_base64(encoded) if is_base64 else binascii.a2b_qp(encoded, header=True)
        runs.append((label.decode().lower(), content))
        if after.strip():  # blanks between two words are no part of the text
            runs.append((charset, after))
    # Neighbours are decoded together, since a character may be split between them.
    return "".join(
        decode_text(b"".join(content for _, content in run), label)
        for label, run in groupby(runs, key=lambda run: run[0])
    )
