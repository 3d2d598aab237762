"""What the policy needs from real Postfix: who the client is, and a changed subject."""

import re

import pytest

from spamd.filtering.filter import GTUBE
from tests.site import HAM, SPAM, ours

SUBJECTS = {
    b"subject:  Cheap\n\tpills\n": b"[Junk?] Cheap\n\tpills",
    b"Subject: =?utf-8?q?caf=C3=A9?=\n": b"[Junk?] =?utf-8?q?caf=C3=A9?=",
    b"Subject: [Junk?] again\n": b"[Junk?] again",
    b"Subject:\n": b"[Junk?]",
    b"": b"[Junk?]",
}


@pytest.fixture(params=["milter", "milter 2", "after-queue"])
def port(request, site, postfix):
    """Where mail comes in."""
    site.listen("milter", "proxy", next_hop=f"127.0.0.1:{postfix.return_port}")
    site.configure(headers={"subject_tag": "[Junk?] "}, exempt={"networks": ["198.51.100.0/24"]})
    site.serve()
    if request.param == "after-queue":
        postfix.start(
            None,
            ("after-queue", site.proxy_port),
            content_filter=f"to-spamd:[127.0.0.1]:{site.proxy_port}",
            local_header_rewrite_clients="static:all",  # so XFORWARD calls every source LOCAL
        )
        return postfix.proxied_port
    postfix.start(
        site.port,
        non_smtpd_milters="$smtpd_milters",
        smtpd_delay_open_until_valid_rcpt="no",  # SMTP mail gets its queue id as early as it can
        milter_protocol=2 if "2" in request.param else 6,
    )
    return postfix.port


def test_sendmail_and_a_network_are_exempt_and_smtp_from_loopback_is_not(postfix, port):
    forged = b"X-Spam-Probability: 0.0000\n" + SPAM
    assert ours(postfix.submit(forged)) == ["X-Spam-Verdict: unscored; reason=local"]
    with postfix.connect(port) as client:
        assert "spam;" in ours(postfix.deliver(forged, client))[1]
        client.docmd("XCLIENT ADDR=198.51.100.7")
        client.ehlo()
        assert ours(postfix.deliver(forged, client)) == ["X-Spam-Verdict: unscored; reason=network"]


@pytest.mark.parametrize("address", ["127.0.0.1", "[UNAVAILABLE]"])
@pytest.mark.parametrize("source_port", ["0", "[UNAVAILABLE]"])
def test_no_smtp_client_passes_for_sendmail(postfix, port, address, source_port):
    with postfix.connect(port) as client:
        poses = f"XCLIENT NAME=localhost HELO=localhost ADDR={address} PORT={source_port}"
        assert client.docmd(poses)[0] == 220
        client.ehlo("localhost")
        for _ in "12":  # the second follows a message that had a queue id
            assert ours(postfix.deliver(SPAM, client))[-1].startswith("X-Spam-Verdict: spam;")


def test_the_subject_of_spam_is_tagged_once(postfix, port):
    with postfix.connect(port) as client:
        for header, expected in SUBJECTS.items():
            delivered = postfix.deliver(b"From: a@example.net\n%s\n%s\n" % (header, GTUBE), client)
            assert re.findall(rb"(?mi)^subject: (.*(?:\n\t.*)*)", delivered) == [expected]
        assert b"[Junk?]" not in postfix.deliver(HAM, client)


def test_the_model_does_not_learn_the_tag(site):
    site.configure(headers={"subject_tag": "(ads)"})
    site.train()
    assert site.score(SPAM.replace(b"Subject: ", b"Subject: (ads) ")) == site.score(SPAM)
