"""Undo transfer encodings. Nothing here raises on bad input."""

import binascii
import codecs
import re
import string
from collections.abc import Iterator
from contextlib import suppress

from spamd.mail.search import find

_BASE64 = (string.ascii_letters + string.digits + "+/=").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))
_PIECE_BYTES = 1 << 20
_UUENCODED = ("x-uuencode", "uuencode", "x-uue")
_LOOSE_BREAK = re.compile(rb"=[ \t]++\n")
_PADDING = re.compile(rb"==*+")


def undo_transfer_encoding(content: memoryview, encoding: str) -> Iterator[bytes]:
    """In pieces, so that a long part is never in memory twice."""
    rest = b""
    for at in range(0, len(content), _PIECE_BYTES):
        piece = rest + content[at : at + _PIECE_BYTES]
        is_last = at + _PIECE_BYTES >= len(content)
        if encoding == "quoted-printable":
            piece, rest = _undo_quoting(piece, is_last)
        elif encoding == "base64":
            piece, rest = _undo_base64(piece, is_last)
        elif encoding in _UUENCODED and not at:
            with suppress(ValueError):
                piece = codecs.decode(piece + b"\n", "uu")
        yield piece


def undo_base64(encoded: bytes) -> bytes:
    return _undo_base64(encoded, is_last=True)[0]


def _undo_quoting(piece: bytes, is_last: bool) -> tuple[bytes, bytes]:
    """What is decoded, and what must wait for the next piece."""
    cut = len(piece) if is_last or b"=" not in piece[-2:] else piece.rfind(b"=")
    whole = piece[:cut]
    if find(whole, b"= ") >= 0 or find(whole, b"=\t") >= 0:
        whole = _LOOSE_BREAK.sub(b"=\n", whole)
    return binascii.a2b_qp(whole), piece[cut:]


def _undo_base64(piece: bytes, is_last: bool) -> tuple[bytes, bytes]:
    # Mail readers carry on after padding, a list footer or a cut; binascii alone does not.
    # Padding is honoured about once a line, which bounds the steps taken in Python.
    runs = _PADDING.split(piece.translate(None, _NOT_BASE64), 200 + len(piece) // 64)
    last = runs.pop().replace(b"=", b"A")  # zero bits keep what follows aligned
    cut = len(last) if is_last else len(last) // 4 * 4
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in (*runs, last[:cut]))
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole), last[cut:]
