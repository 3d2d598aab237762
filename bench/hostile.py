"""Mail made to exhaust a filter, or to hide `MARKER` from it. The tests use these too."""

import base64
import random
from collections.abc import Callable

MARKER = "cheap replica watches"
_TEXT = MARKER.encode()
_ENCODED = b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(_TEXT)
_MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"
_HTML = b"Content-Type: text/html\n\n"
_HIDDEN = b"<p hidden>%s</p>" % (b"x" * 400)


def _noise(size: int) -> bytes:
    return random.Random(0).randbytes(size)


def _nested(depth: int) -> bytes:
    opening = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"
    return b"".join(opening % (n, n) for n in range(depth)) + _ENCODED


def _forwarded(depth: int) -> bytes:
    header = b"Content-Type: application/x; name=a.eml\nContent-Transfer-Encoding: base64\n\n"
    message = b"\n" + _TEXT + b" x" * 5000
    for _ in range(depth):
        message = header + base64.encodebytes(message)
    return message


def _parameters(count: int, parts: int) -> bytes:
    part = b"--b\nContent-Transfer-Encoding: base64\nContent-Type: a/b%d%s\n\n\n"
    return b"".join(part % (n, b";name*1*=%" * count) for n in range(parts))


HOSTILE: dict[str, Callable[[], bytes]] = {
    "10 MB attachment first": lambda: (
        _MIXED
        + b"--b\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
        + base64.encodebytes(_noise(10 << 20))
        + b"--b\n"
        + _ENCODED
    ),
    "10 MB text part first": lambda: (
        _MIXED + b"--b\n\n" + base64.encodebytes(_noise(8 << 20)) + b"--b\n" + _ENCODED
    ),
    "10,000 nested parts": lambda: _nested(10_000),
    "10,000 sibling parts": lambda: _MIXED + b"--b\n\nx\n" * 10_000 + b"--b\n" + _ENCODED,
    "1,000,000 empty parts": lambda: _MIXED + b"--b\n\n" * 1_000_000 + b"--b\n\n" + _TEXT,
    "20,000 empty parts around a real one": lambda: (
        _MIXED + b"--b\n\n" * 15_000 + b"--b\n%s" % _ENCODED + b"--b\n\n" * 5_000 + b"--b--\n"
    ),
    "10,000 nested messages": lambda: b"Content-Type: message/rfc822\n\n" * 10_000 + _ENCODED,
    "1,000,000 dashed lines": lambda: _MIXED + b"--a\n" * 1_000_000 + b"--b\n\n" + _TEXT,
    "100,000 headers": lambda: b"".join(b"X-%d: a b\n" % n for n in range(100_000)) + _ENCODED,
    "10 MB header": lambda: b"X-Long: " + b"a " * (5 << 20) + b"\n" + _ENCODED,
    "10 MB Content-Type": lambda: b"Content-Type: " + b"(" * (10 << 20) + b"\n" + _ENCODED,
    "50 MB line": lambda: b"Subject: a\n\n" + b"a" * (50 << 20) + b" " + _TEXT,
    "blanks on both sides": lambda: b"\n%s%s%s." % (b" " * (5 << 20), _TEXT, b" " * (5 << 20)),
    "5 MB comment": lambda: _HTML + b"<!--%s-->%s" % (base64.b64encode(_noise(4 << 20)), _TEXT),
    "1,000,000 nested tags": lambda: _HTML + b"<div>" * 1_000_000 + _TEXT,
    "1,000,000 unclosed tags": lambda: _HTML + _TEXT + b"<a " * 1_000_000,
    "1 MB of shortest tags": lambda: _HTML + b"<b>" * 349_000 + _TEXT,
    "reopened formatting": lambda: (
        _HTML + b"<p>" + b"".join(b"<b a=%d>" % n for n in range(2000)) + b"<p>x " * 2000 + _TEXT
    ),
    "20,000 distinct styles": lambda: (
        _HTML
        + b"<style>%s</style>" % b"".join(b"i,.c%d{color:#%06x}" % (n, n) for n in range(9000))
        + b"".join(b"<i class=c%d style=background:rgb(%d,1,1)>a" % (n, n) for n in range(20_000))
        + _TEXT
    ),
    "500,000 entities": lambda: _HTML + b"&a" * 500_000 + b"&#" + b"9" * 5000 + b" " + _TEXT,
    "150,000 distinct entities": lambda: (
        _HTML + b"".join(b"&#x%x" % n for n in range(150_000)) + b" " + _TEXT
    ),
    "1 MB of tags, some hidden": lambda: _HTML + _HIDDEN + b"<b>a" * 260_000 + _TEXT,
    "a long reference in a style": lambda: (
        _HTML + b'<p style="&#%s;">%s</p>%s' % (b"9" * 4400, _TEXT, b"<br>" * 5100)
    ),
    "170,000 unknown entities": lambda: (
        _HTML + _HIDDEN + b"".join(b"&a%x" % n for n in range(170_000)) + b" " + _TEXT
    ),
    "270,000 parameters": lambda: _MIXED + _parameters(9000, 30) + b"--b\n" + _ENCODED,
    "parameters in 10,000 parts": lambda: _MIXED + _parameters(40, 10_000) + b"--b\n\n" + _TEXT,
    "100,000 distinct attributes": lambda: (
        _HTML + b"".join(b"<i %s>" % base64.b32encode(b"%5d" % n) for n in range(100_000)) + _TEXT
    ),
    "200 long international hosts": lambda: (
        b"\n" + "".join(f"http://{n}{'é' * 240}.test " for n in range(200)).encode() + _TEXT
    ),
    "encoded words in 500 fields": lambda: (
        (b"To: " + b"=?x?q?=E9?= =?y?q?=F1?= " * 80 + b"\n") * 500
        + b"Subject: "
        + b"=?x?q?=E9?= =?y?q?=F1?= " * 700
        + b"\n\n"
        + _TEXT
    ),
    "500 parts in no charset": lambda: (
        _MIXED + b"".join(b"--b\n\n%s %s\n" % (_noise(2000), _TEXT) for _ in range(500))
    ),
    "a message attached 15 deep": lambda: _forwarded(15),
    "100,000 links": lambda: (
        _HTML + b"".join(b'<a href="http://h%d.test/">' % n for n in range(100_000)) + _TEXT
    ),
    "base64 in 1,000,000 runs": lambda: _ENCODED + b"=" + b"ICA=" * 1_000_000,
    "10 MB of random bytes": lambda: b"\n" + _TEXT + _noise(10 << 20),
    "10 MB of NULs": lambda: b"\0" * (10 << 20) + _TEXT,
}
