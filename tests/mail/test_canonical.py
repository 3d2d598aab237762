import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail.canonical import bytes_needed, canonical

MAIL = b"From: a@example.org\nSubject: Cheap pills\nX-Long: one\n two\n\nFirst\nFrom here on\n"


@pytest.mark.parametrize(
    "copy",
    [
        MAIL.replace(b"\n", b"\r\n"),
        MAIL + b"\n\n",
        MAIL.rstrip(),
        b"From a@example.org Mon Jan  5 10:00:00 2026\n" + MAIL.replace(b"\nFrom ", b"\n>From "),
        b"Return-Path: <a@b>\nDelivered-To: c@d\nReceived: from x\n\tby y\nStatus: RO\n" + MAIL,
        MAIL.replace(b"\n\n", b"\nX-UID: 7\nContent-Length: 19\nBcc: e@f\nX-Keywords: $Junk\n\n"),
        b"X-Spam-Status: Yes\nX-Rspamd-Server: a\nX-Bogosity: Spam\nX-Org-MailScanner: x\n" + MAIL,
        MAIL.replace(b"From:", b"FROM :"),
    ],
)
def test_copies_from_transport_delivery_and_filters_have_one_form(copy):
    assert canonical(copy) == canonical(MAIL)


@pytest.mark.parametrize(
    "tag",
    "[SPAM]|***SPAM***|*** SPAM ***|*****SPAM*****|{Spam?}|[spam 7.3]|SPAM:|[Possible Spam]|"
    "***SPAM(5.2)***|*****SPAM(12.0)*****|[SPAM] [SPAM]|[Junk]|[SPAM: score=9.1]|(SPAM)".split("|"),
)
def test_subject_tags_are_dropped_in_or_beside_an_encoded_word(tag):
    encoded = base64.b64encode(f"{tag} Cheap pills".encode()).decode()
    for subject in (
        f"{tag} Cheap pills",
        f"=?utf-8?b?{encoded}?=",
        f"{tag} =?utf-8?q?Cheap_pills?=",
    ):
        assert canonical(MAIL.replace(b"Cheap pills", subject.encode())) == canonical(MAIL)


def test_a_subject_made_only_for_the_tag_is_no_subject():
    assert canonical(b"To: a\nSubject: [SPAM]\n\nhi") == canonical(b"To: a\n\nhi")


@pytest.mark.parametrize(
    "subject", ["[SPAM buy pills]", "No more spam: try us", "[spamassassin] x"]
)
def test_a_sender_cannot_hide_words_in_a_tag(subject):
    assert canonical(f"Subject: {subject}\n\n".encode()).subject == subject


def test_added_headers_are_dropped_before_any_cap():
    assert canonical(b"Received: by x\n" * 2000 + MAIL) == canonical(MAIL)


def test_header_ends_at_a_line_that_is_no_field_as_in_postfix():
    assert canonical(b"To: a\nnot a field\nCc: b\n\nhi") == canonical(
        b"To: a\n\nnot a field\nCc: b\n\nhi"
    )


def test_stray_carriage_return_is_a_blank_as_in_postfix():
    assert canonical(b"To: a\r\n\r\none\rtwo\r\r\nthree").body == b"one two\nthree"


def test_scan_limit_cuts_every_copy_at_the_same_place():
    limit = 1 << 20
    raw = b"To: a\n\n" + b"a\n\n\n" * limit
    carried = (b"Received: by x\n" + raw).replace(b"\n", b"\r\n")[: bytes_needed(limit)]
    assert canonical(carried, limit) == canonical(raw, limit)
    assert limit - 4 < len(canonical(raw, limit).body) <= limit


def test_content_id_is_of_the_content_not_of_the_message_id():
    def content_id(raw):
        return canonical(b"Message-ID: <1@example.org>\n" + raw).content_id()

    assert content_id(b"X-Unknown-Hop: 1\n" + MAIL) == content_id(MAIL)
    for old in (b"First", b"Cheap", b"a@example"):
        assert content_id(MAIL.replace(old, b"other")) != content_id(MAIL)


@given(
    st.lists(st.sampled_from([b"To:", b"a", b" ", b"\n", b"\t", b"Subject: ", b"\xff", b">From "]))
)
def test_line_ends_never_matter(pieces):
    raw = b"".join(pieces)
    assert canonical(raw.replace(b"\n", b"\r\n")) == canonical(raw)
