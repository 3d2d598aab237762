import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail.canonical import canonical
from spamd.mail.marking import marked

OURS = b"X-Spam-Verdict: spam\n"


def mark(raw):
    return b"".join(marked(raw, [("X-Spam-Verdict", "spam")], ("X-Spam-Verdict", "X-Spam-Flag")))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"To: a\n\nX-Spam-Flag: NO\n", OURS + b"To: a\n\nX-Spam-Flag: NO\n"),
        (b"\nX-Spam-Flag: NO\n", OURS + b"\nX-Spam-Flag: NO\n"),
        (b"x-spam-FLAG\t :\n a\n\tb\nTo: a\nX-Spam-Verdict:\n\nc", OURS + b"To: a\n\nc"),
        (b"To: a\nno field\nX-Spam-Flag: NO\n\n", OURS + b"To: a\nno field\n\n"),
        (b"X-Spam-Flags: a\n X-Spam-Flag: b\n", OURS + b"X-Spam-Flags: a\n X-Spam-Flag: b\n"),
        (b"From a Mon\nX-Spam-Flag: NO\n\n", b"From a Mon\n" + OURS + b"\n"),
        (b"X-Spam-Flag\r: NO\n\rmore\nTo: a\n\n", OURS + b"To: a\n\n"),
        (b" indented\n", OURS + b"\n indented\n"),
    ],
)
def test_ours_replace_forged_headers_and_keep_the_line_ends(raw, expected, line_end):
    assert mark(raw.replace(b"\n", line_end)) == expected.replace(b"\n", line_end)


@given(st.lists(st.sampled_from([b"To: a", b"\n", b"\r\n", b"\r", b" b", b"c", b":"]), max_size=9))
def test_nothing_else_changes_and_neither_does_the_score(bits):
    raw = b"".join(bits)
    assert canonical(mark(raw)) == canonical(raw)
    assert mark(raw).removesuffix(raw).split() == OURS.split()


def test_a_subject_below_an_indented_first_line_is_in_the_body_and_gets_no_tag():
    raw = b" indented\nSubject: text\n"
    assert b"".join(marked(raw, (), ("X-Spam-Verdict",), "[SPAM]")) == b"Subject: [SPAM]\n\n" + raw
