import os
import re
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.filtering.verdict import Action, Verdict
from spamd.protocols.spamc import request as requests
from spamd.protocols.spamc.replies import verdict_reply
from spamd.protocols.spamc.request import Request, RequestError, RequestReader

MAIL = b"Subject: caf\xc3\xa9\n\nText\n"
PACKED = zlib.compress(MAIL)
OURS = b"X-Spam-Verdict: spam\n"
SPAM = Verdict("spam", Action.ACCEPT, (("X-Spam-Verdict", "spam"),), ("X-A",), "id", 5, 0.99, 7.3)
HAM = Verdict("ham", Action.ACCEPT, (), ("X-A",), "id", -5, 0.01, -2.0)
OK, TRUE = b"SPAMD/1.1 0 EX_OK\r\n", b"Spam: True ; 7.3 / 5.0\r\n"
REPORT = b"probability=0.9900 verdict=spam model=id\n"


def read(data, size=1 << 30, max_bytes=1000):
    reader = RequestReader(max_bytes)
    for at in range(0, len(data), size):
        if request := reader.receive(data[at : at + size]):
            return request
    return reader.receive_end()


def reply(verb, version, verdict=SPAM, message=MAIL):
    return b"".join(verdict_reply(Request(verb, version, {}, message), verdict))


def sized(body, spam=TRUE):
    return OK + b"Content-length: %d\r\n%s\r\n%s" % (len(body), spam, body)


@pytest.mark.parametrize(
    "data",
    [
        b"CHECK SPAMC/1.5\r\nUser: a\r\nX-New: 1\r\nContent-length: 21\r\n\r\n" + MAIL,
        b"CHECK SPAMC/1.5\nCONTENT-LENGTH:21\n\n" + MAIL + b"\r\n",
        b"HEADERS SPAMC/1.4\r\nUser: default\r\n\r\n" + MAIL,
        b"CHECK SPAMC/1.2\r\n\r\n" + MAIL,
        b"PROCESS SPAMC/1.0\r\n" + MAIL,
        b"CHECK SPAMC/1.5\r\nCompress: zlib\r\nContent-length: %d\r\n\r\n" % len(PACKED) + PACKED,
    ],
)
@given(size=st.integers(1, 100))
def test_a_request_is_the_same_however_it_is_split(data, size):
    assert read(data, size) == read(data)
    assert read(data).message == MAIL


def test_an_empty_message_needs_no_end_of_file():
    assert RequestReader(9).receive(b"CHECK SPAMC/1.5\r\nContent-length: 0\r\n\r\n").message == b""


@pytest.mark.parametrize("verb", [b"PING", b"SKIP"])
def test_only_from_1_5_does_a_ping_wait_for_its_blank_line(verb):
    assert RequestReader(9).receive(verb + b" SPAMC/1.4\r\n")
    reader = RequestReader(9)
    assert not reader.receive(verb + b" SPAMC/1.5\r\n")
    assert reader.receive(b"\r\n")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"EHLO example.net\r\n", "first line"),
        (b"LEARN SPAMC/1.5\r\n", "unknown verb"),
        (b"\x16\x03\x01", "TLS"),
        (b"CHECK SPAMC/1.5\r\nUser: a\r\n", "ends before"),
        (b"CHECK SPAMC/1.5\r\nsecret\r\n\r\n", "no colon"),
        pytest.param(b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 9999, "over the limit", id="long"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", "not a number"),
        (b"CHECK SPAMC/1.5\r\nContent-length: 22\r\n\r\n" + MAIL, "only 21 bytes"),
        (b"PROCESS SPAMC/1.5\r\nContent-length: 9\r\n\r\n" + MAIL, "longer than"),
        (b"CHECK SPAMC/1.5\r\nCompress: brotli\r\n\r\n", "must be zlib"),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + MAIL, "damaged"),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + PACKED[:-6], "cut short"),
    ],
)
def test_a_bad_request_is_a_protocol_error_that_names_the_cause(data, cause):
    with pytest.raises(RequestError, match=cause) as error:
        read(data)
    assert error.value.status == os.EX_PROTOCOL


def test_limits_never_shorten_what_is_sent_back(monkeypatch):
    monkeypatch.setattr(requests, "MAX_REWRITTEN_BYTES", 30)
    monkeypatch.setattr(requests, "MAX_INFLATED_BYTES", 30)
    assert read(b"CHECK SPAMC/1.5\r\n\r\n" + MAIL * 9, 7, max_bytes=9).message == MAIL[:9]
    assert read(b"PROCESS SPAMC/1.5\r\n\r\n" + MAIL, max_bytes=9).message == MAIL
    for data in (
        b"PROCESS SPAMC/1.5\r\n\r\n" + MAIL * 2,
        b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(bytes(31)),
    ):
        with pytest.raises(RequestError, match="limit of 30 bytes"):
            read(data, 5)


@pytest.mark.parametrize(
    ("verb", "version", "expected"),
    [
        ("CHECK", (1, 5), OK + TRUE + b"\r\n"),
        ("SYMBOLS", (1, 3), sized(b"SPAMD_SPAM")),
        ("SYMBOLS", (1, 2), OK + TRUE + b"\r\nSPAMD_SPAM\r\n"),
        ("REPORT", (1, 5), sized(REPORT)),
        ("REPORT", (1, 2), OK + TRUE + b"\r\n" + REPORT),
        ("REPORT_IFSPAM", (1, 5), sized(REPORT, TRUE.replace(b"True", b"Yes"))),
        ("PROCESS", (1, 3), sized(OURS + MAIL)),
        ("PROCESS", (1, 2), sized(OURS + MAIL, b"")),
        ("PROCESS", (1, 1), b"SPAMD/1.0 0 EX_OK\r\n" + OURS + MAIL),
        ("HEADERS", (1, 4), sized(OURS + MAIL.removesuffix(b"Text\n"))),
    ],
)
def test_a_reply_has_the_shape_of_the_clients_version(verb, version, expected):
    assert reply(verb, version) == expected


def test_no_report_on_ham_still_has_a_length():
    assert reply("REPORT_IFSPAM", (1, 5), HAM) == sized(b"", b"Spam: No ; -2.0 / 5.0\r\n")


@given(st.lists(st.sampled_from([b"To: a", b"\n", b"\r\n", b"text"]), max_size=9))
def test_headers_and_the_body_that_spamc_appends_make_the_whole_message(bits):
    message = b"".join(bits) + b"\n\nText\n"
    headers, whole = (
        reply(verb, (1, 5), SPAM, message).partition(b"\r\n\r\n")[2]
        for verb in ("HEADERS", "PROCESS")
    )
    assert headers + re.split(rb"\r\n\r\n|\n\n", message, maxsplit=1)[1] == whole


def test_only_exims_own_lines_give_an_envelope():
    lines = b"X-Envelope-From: <a@example.net>\nX-Envelope-To: b@example.org, c@example.org\n"
    exim, forged = (
        Request("REPORT", (1, 2), {}, b"From a Mon\n" + first + lines + MAIL).envelope("")
        for first in (b"", b"Received: by mx\n")
    )
    assert (exim.sender, exim.recipients) == ("a@example.net", ("b@example.org", "c@example.org"))
    assert (forged.sender, forged.recipients) == ("", ())


def test_a_bomb_is_refused_long_before_the_limit_of_size():
    reader = RequestReader(1 << 30)
    with pytest.raises(RequestError, match="100 times its size"):
        reader.receive(
            b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(bytes(60 << 20))
        )
    assert reader.held_bytes < 20 << 20
