"""Real Exim, through its spam condition."""

import re
import smtplib

import pytest

from tests.site import FORGED, HAM, SPAM, ours, wait_for


def test_documented_acl_tags_and_then_refuses(site, exim):
    site.listen("spamc")
    site.configure(training={"report_addresses": ["spam@example.org"]})
    site.serve()
    exim.start(site.spamc_port)
    for raw in (HAM, SPAM):
        delivered = exim.deliver(FORGED + raw)
        assert ours(delivered) == site.headers_for(raw) == site.headers_for(delivered)
    assert "from=<from@example.net> to=<inbox@example.org>" in site.log()

    site.configure(thresholds={"reject": 0.99})
    site.reload()
    with pytest.raises(smtplib.SMTPDataError, match=r"550.*refused as spam"):
        exim.deliver(SPAM)
    assert ours(exim.deliver(SPAM, "spam@example.org"))[1].startswith("X-Spam-Verdict: spam;")

    site.stop()
    assert ours(exim.deliver(FORGED + SPAM)) == []


def test_with_no_model_mail_is_marked_as_unscored_and_collected(new_site, exim):
    new_site.listen("spamc")
    new_site.configure(spamc={"tell": True}, training={"collect": True, "grace_days": 0})
    new_site.serve()
    exim.start(new_site.spamc_port)
    delivered = exim.deliver(HAM)
    assert ours(delivered) == ["X-Spam-Verdict: unscored; reason=no-model"]
    wait_for(lambda: list(new_site.state.glob("daemon/spool/[0-9]*")), new_site.log)
    assert new_site.learn() == (0, 1, 0, 0)
    assert new_site.learn("--spam", new_site.write("same", [delivered])) == (1, 0, 0, 0)


def test_an_acl_that_was_written_for_spamassassin_keeps_working(site, exim):
    site.listen("spamc")
    site.serve()
    acl = "deny spam = nobody\n message = Scored $spam_score\n"
    acl += "warn add_header = X-Score: $spam_score_int\n add_header = X-Report: $spam_report"
    exim.start(site.spamc_port, acl)
    assert re.search(rb"\nX-Score: -\d+\nX-Report: probability=0\.", exim.deliver(HAM))
    with pytest.raises(smtplib.SMTPDataError, match=r"550.*Scored \d+\.\d"):
        exim.deliver(SPAM)
