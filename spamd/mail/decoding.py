"""Transfer encodings, charsets and encoded words. Nothing here raises on bad input."""

import binascii
import re
import string

from fast_mail_parser import parse_email

_BASE64 = (string.ascii_letters + string.digits + "+/=").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))
_PADDING = re.compile(rb"==*+")


def undo_transfer_encoding(content: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        return binascii.a2b_qp(content.replace(b"= \n", b"=\n"))
    if encoding == "base64":
        # Mail readers carry on after padding, a list footer or a cut; binascii alone does not.
        # Padding is honoured about once a line, which bounds the steps taken in Python.
        runs = _PADDING.split(content.translate(None, _NOT_BASE64), 200 + len(content) // 64)
        runs[-1] = runs[-1].replace(b"=", b"A")  # zero bits keep what follows aligned
        whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs)
        return b"".join(binascii.a2b_base64(run + b"==") for run in whole)
    return content


def decode_text(content: bytes, charset: str) -> str:
    """Text as a mail reader shows it: the parser follows the WHATWG table of labels."""
    header = b"Content-Type: text/plain; charset=%s\n\n" % (charset.encode() or b"us-ascii")
    text = parse_email(header + content).text_plain[0]
    # The parser refuses iso-2022-kr and a few others, and gives one U+FFFD for the whole text.
    return decode_text(content, "") if charset and text == "\ufffd" else text


def decode_words(value: bytes) -> str:
    """A header value, with its RFC 2047 words and raw 8-bit bytes decoded."""
    if value.isascii() and b"=?" not in value:
        return value.decode()
    return parse_email(b"Subject: %s\n\n" % b" ".join(value.split()), mode="metadata").subject
