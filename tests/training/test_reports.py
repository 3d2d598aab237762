"""The report folder: what is learnt from it, and from whom."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.maildirs import with_verdict
from spamd.config.training import Training
from spamd.mail.delivery import read_delivery
from spamd.state.spool import spool_collected
from spamd.training.fitting import recipe_for
from spamd.training.intake.copies import CopyReader
from spamd.training.intake.reports import INLINE, UNTRUSTED, Dragged, Forwarded, ReportRules
from tests.site import HAM, SPAM
from tests.training.mail import arf, forward, hop, letter, report_safe

READER = CopyReader(1 << 20, recipe_for(Training()), known_id=bytes)
OUTSIDE, INSIDE = b"198.51.100.7", b"192.0.2.7"
LOGGED_IN = hop(OUTSIDE, b"ESMTPSA", comment=b"Authenticated sender: one@example.org")
LMTP = b"Received: from mx ([127.0.0.1])\n\tby mx with LMTP\n\tid 1\n\tfor <%s>; 5 Jan 2026\n"
TO_REPORTS = b"Delivered-To: spam@example.org\n"


def read(raw, networks=("192.0.2.0/24", "2001:db8::/32"), **training):
    settings = {"reports": ("/var/vmail/example.org/spam/Maildir",), "report_networks": networks}
    return ReportRules(Training(**settings | training)).read(READER.form(raw), read_delivery(raw))


def ids(*raws):
    return [READER.read(raw).id for raw in raws]


@pytest.mark.parametrize(
    "wrapper",
    [
        forward(SPAM, HAM),
        forward(SPAM, HAM, encoded=True),
        forward(
            SPAM,
            HAM,
            kind=b'application/octet-stream; name="=?utf-8?q?M=C3=BCll.EML?="',
            encoded=True,
        ),
        forward(SPAM, HAM).replace(b"\n", b"\r\n"),
    ],
)
def test_each_attached_message_is_learnt_as_it_was_delivered(wrapper):
    report = read(TO_REPORTS + LOGGED_IN + wrapper)
    assert (report.reporter, report.is_spam) == ("one@example.org", True)
    assert ids(*report.messages) == ids(SPAM, HAM)


def test_a_message_inside_the_reported_one_stays_inside():
    inner = forward(HAM).replace(b"part", b"other")
    assert ids(*read(LOGGED_IN + forward(inner)).messages) == ids(inner)


@pytest.mark.parametrize(
    ("feedback", "is_spam"), [(b"abuse", True), (b"Fraud", True), (b"not-spam", False)]
)
def test_arf(feedback, is_spam):
    report = read(LOGGED_IN + arf(SPAM, feedback))
    assert (report.is_spam, ids(*report.messages)) == (is_spam, ids(SPAM))


def test_arf_of_other_types_or_of_headers_only_is_skipped():
    for feedback in (b"virus", b"auth-failure", b"other", b""):
        assert "not about spam" in read(LOGGED_IN + arf(SPAM, feedback)).cause
    assert "headers only" in read(LOGGED_IN + arf(SPAM, b"abuse", b"text/rfc822-headers")).cause


@pytest.mark.parametrize(
    "hops",
    [
        LMTP % b"spam@example.org" + LOGGED_IN,
        hop(OUTSIDE, b"UTF8SMTPA"),
        hop(INSIDE),
        hop(b"IPv6:2001:db8::1"),
        hop(INSIDE) + LOGGED_IN,
        b"Received: from [192.0.2.7] (helo=pc)\n\tby mx with esmtp (Exim 4.96)\n",
    ],
)
def test_forwards_from_the_sites_own_users_count(hops):
    assert isinstance(read(hops + forward(SPAM)), Forwarded)


@pytest.mark.parametrize(
    "hops",
    [
        b"",
        b"X-Spam-Verdict: unscored; reason=authenticated\n" + hop(OUTSIDE),
        hop(OUTSIDE) + LOGGED_IN,
        hop(OUTSIDE) + hop(INSIDE),
        hop(INSIDE) + hop(OUTSIDE),  # through our own gateway
        hop(b"127.0.0.1") + LOGGED_IN,
        b"Received: by mx (Postfix, from userid 8)\n\tid 1\n" + LOGGED_IN,
        hop(OUTSIDE, helo=b"[192.0.2.7]"),
        hop(OUTSIDE, comment=b'Client CN "x (y) by mx with ESMTPSA", Issuer "[192.0.2.7]"'),
        b"Received: from [198.51.100.7] (helo=[192.0.2.7])\n\tby mx with esmtp\n",
    ],
)
def test_an_outsider_cannot_train_by_forging_headers(hops):
    assert read(hops + forward(HAM)).cause == UNTRUSTED


def test_plain_mail_that_an_outsider_sends_to_the_report_address_is_not_dragged_spam():
    assert read(b"Delivered-To: Spam+x@example.org\n" + hop(OUTSIDE) + HAM).cause == UNTRUSTED
    alias = b"Delivered-To: shared@example.org\nX-Original-To: junk@example.org\n" + hop(OUTSIDE)
    assert read(alias + HAM, report_addresses=("junk@example.org",)).cause == UNTRUSTED


def test_a_spammer_cannot_make_dragged_spam_look_sent_there():
    raw = b"Delivered-To: one@example.org\n" + hop(OUTSIDE) + TO_REPORTS + b"Cc: spam@example.org\n"
    assert read(raw + SPAM) == Dragged("one@example.org")


def test_inline_forward_is_known_even_where_the_report_address_is_not():
    report = read(LOGGED_IN + b"Subject: WG: offer\n\n> text\n", reports=("/srv/shared/.Report",))
    assert (report.cause, report.sender) == (INLINE, "one@example.org")


@given(st.text("()[] \n\t;:\\from by with ESMTPSA 192.0.2.7", max_size=60))
def test_no_helo_name_or_lower_header_gives_trust(text):
    helo = "".join(
        char if char not in ' <>()\\";@\n\t' else "?" for char in text
    )  # as Postfix does
    lower = b"Received: " + text.replace("\n", "\n ").encode() + b"\n"
    assert read(hop(OUTSIDE, helo=helo.encode() or b"x") + lower + forward(HAM)).cause == UNTRUSTED


@pytest.fixture
def reporting(office):
    office.configure(training=office.settings["training"] | {"reports": ["vmail/*/spam/Maildir"]})
    return office


def test_the_report_mailbox_is_no_ham_and_junk_is_not_unwrapped(reporting):
    reporting.mailbox("spam").deliver(LOGGED_IN + forward(letter(1), letter(2)))
    reporting.mailbox("spam").deliver(LOGGED_IN + forward(letter(3)), ".Junk")
    reporting.mailbox("one").deliver(LOGGED_IN + forward(letter(4), letter(5)), ".Junk")
    assert reporting.learn(days=4) == (4, 0, 0, 0)


def test_a_forward_counts_though_the_original_stays_in_the_inbox(reporting):
    raw = with_verdict(letter(1), 0.1)
    reporting.mailbox("one").deliver(raw)
    reporting.learn()
    rewritten = letter(1).replace(b"Letter", b"<p>Letter")
    reporting.mailbox("spam").deliver(LOGGED_IN + forward(rewritten))
    assert reporting.learn(days=4) == (1, 0, 0, 1)


@pytest.mark.parametrize(
    "stamp", [b"", b"Delivered-To: one@example.org\n", b"Delivered-To: 1001@mx\n"]
)
def test_dragging_a_report_back_undoes_it(reporting, stamp):
    one, shared = reporting.mailbox("one"), reporting.mailbox("spam")
    path = shared.deliver(stamp + with_verdict(letter(1), 0.1))
    assert reporting.learn() == (1, 0, 0, 0)
    one.move(path, "")
    assert reporting.learn() == (0, 1, 0, 0)


def test_skipped_forwards_are_read_again_once_their_network_is_listed(reporting):
    reporting.mailbox("spam").deliver(hop(INSIDE) + forward(letter(1)))
    assert "(from 192.0.2.7): skipped: sent by nobody" in reporting.run("train").stderr
    assert reporting.run("train").stderr == ""
    reporting.configure(
        training=reporting.settings["training"] | {"report_networks": ["192.0.2.7"]}
    )
    assert reporting.learn() == (1, 0, 0, 0)


def test_a_wrapper_lends_no_trust_to_the_headers_inside_it():
    inner = LOGGED_IN + arf(SPAM, b"not-spam")
    assert read(TO_REPORTS + hop(OUTSIDE) + report_safe(inner)).cause == UNTRUSTED


def test_collected_mail_is_not_unwrapped(reporting):
    reporting.configure(training=reporting.settings["training"] | {"collect": True})
    (reporting.state / "daemon").mkdir()
    spool_collected(str(reporting.state), report_safe(letter(1)), ["one@example.org"])
    reporting.mailbox("spam").deliver(with_verdict(report_safe(letter(1)), 0.1))
    assert reporting.learn(days=4) == (1, 0, 0, 0)


def test_a_bounce_from_our_own_server_is_no_report():
    bounce = arf(HAM, b"").replace(b"message/feedback-report", b"message/delivery-status")
    assert (
        read(b"Received: by mx (Postfix)\n" + bounce, networks=("127.0.0.1",)).cause == "a bounce"
    )


def test_dragged_spam_may_have_a_message_attached():
    spam = forward(HAM).replace(b"Fwd: spam", b"Your invoice")
    assert read(b"Delivered-To: one@example.org\n" + hop(OUTSIDE) + spam) == Dragged(
        "one@example.org"
    )


def test_a_ham_source_that_is_left_out_for_a_run_undoes_no_forward(reporting):
    reporting.mailbox("one").deliver(letter(1))
    reporting.mailbox("spam").deliver(LOGGED_IN + forward(letter(1)))
    training = reporting.settings["training"]
    for ham in (training["ham"], [], training["ham"]):
        reporting.configure(training=training | {"ham": ham})
        assert reporting.learn(days=4) == (1, 0, 0, 0)
