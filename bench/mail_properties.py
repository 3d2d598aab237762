"""What must hold for any bytes on the way from a message to its score."""

import html as standard_html
import math
from functools import cache

import numpy as np

from spamd.classify.explanation import explain
from spamd.classify.features import features_of
from spamd.classify.folding import folded, folded_offsets
from spamd.classify.model import Model, Summary
from spamd.classify.readings import PASSAGE, Reading, Scale
from spamd.classify.scoring import log_odds
from spamd.classify.table import GROUPS, SLOTS, Table
from spamd.config.training import Training
from spamd.mail.budget import Budget
from spamd.mail.charsets import decode_words
from spamd.mail.entities import unescaped
from spamd.mail.links import link_hosts
from spamd.mail.markup import read_page
from spamd.mail.message import parse_mail
from spamd.mail.search import count_pairs, find, find_all
from spamd.training.fitting import recipe_for

_MULTIPART = b"Content-Type: multipart/alternative; boundary=b\n\n--b\n"


def mime(data: bytes) -> None:
    """Any message is read, and alike with either kind of line end."""
    for raw in (data, _MULTIPART + data):
        mail = parse_mail(raw)
        assert mail.text.encode() == mail.utf8
        if b"\r" not in raw:
            assert parse_mail(raw.replace(b"\n", b"\r\n")) == mail


def html(data: bytes) -> None:
    """No character is split or invented, and text in front of the markup is never lost."""
    markup = b"seen " + _as_utf8(data)
    page = read_page(markup)
    assert page.text.decode().startswith("seen ")
    assert len(page.text) <= 2 * len(markup)
    assert all(link_hosts(page.links + b" " + page.text, Budget()))


def text(data: bytes) -> None:
    """Searching and references agree with the standard library, and folding gives UTF-8."""
    long, needle = data * 3, data[-3:].ljust(2)
    assert find(long, needle, 1, len(long) - 1) == long.find(needle, 1, len(long) - 1)
    assert len(find_all(long, b"\r\n")) == count_pairs(long, b"\r\n") == long.count(b"\r\n")
    plain = _as_utf8(data).replace(b"&nbsp;", b" ")
    assert unescaped(plain).decode() == standard_html.unescape(plain.decode())
    result = folded(decode_words(data).encode())
    assert "  " not in result.decode()
    assert folded_offsets(plain, [len(plain)]) == [len(folded(plain))]


def scoring(data: bytes) -> None:
    """Each feature lies in its region, and an explanation adds up to the score."""
    model, mail = _any_model(), parse_mail(b"From: " + data)
    for region, slots in zip(GROUPS, features_of(mail, model.summary.recipe).groups, strict=True):
        assert region.start <= min(slots) <= max(slots) < region.stop
    total = sum(part.log_odds for part in explain(model, mail).parts)
    assert math.isclose(total, log_odds(model, mail), abs_tol=1e-6)


def _as_utf8(data: bytes) -> bytes:
    return data.decode(errors="replace").encode()


@cache
def _any_model() -> Model:
    weights = np.random.default_rng(0).standard_normal(SLOTS, np.float32)
    counts = np.zeros(SLOTS, np.uint32).data
    scale = Scale((Reading("whole", (1.0,) * (PASSAGE + 1), 0, slope_above=0.5),), bend=1)
    summary = Summary(recipe_for(Training(authserv_id="a")), 1, 1, 0, scale)
    return Model(summary, Table(weights.data, counts, counts))


PROPERTIES = (mime, html, text, scoring)
PIECES = (
    *b"\n|\n\n|\r\n| |\t|:|;|=|=\n|\"|'|.|,|@|%2F|%3A//|\xff|\xc3\xa9|\xe3\x80\x82".split(b"|"),
    *b"\xf0\x9d\x90\x9c|\xe2\x80\x8b|\nFrom: |\nSubject: |\nDate: |\n>From |\n--b\n".split(b"|"),
    *b"\n--b--\n|\nContent-Type: |text/html|text/calendar|message/rfc822|; name=a.eml".split(b"|"),
    *b"multipart/mixed; boundary=b|; charset=|utf-16|gbk|; delsp=yes|; name*0*=".split(b"|"),
    *b"\nContent-Transfer-Encoding: |base64|quoted-printable|uuencode|=?utf-8?q?|?b?|?=".split(
        b"|"
    ),
    *b"\nAuthentication-Results: a;|dkim=pass header.d=|\nDKIM-Signature: d=|xn--".split(b"|"),
    *b"<|>|</|<a href=|<p |<img |<!--|-->|<style|<textarea>|<svg|<![CDATA[|]]>|&|&#|&#x".split(
        b"|"
    ),
    *b"&amp|&lt;|://|www.|/amp/s/|-3A__|a.co.uk".split(b"|"),
)
"""What their inputs are best made of."""
