"""Real Postfix on both sides of the proxy, set up by the lines in config/."""

import re
import smtplib

import pytest

from tests.postfix.instance import RECIPIENT, SENDER
from tests.postfix.tap import Tap
from tests.site import (
    AWKWARD_HAM,
    FORGED,
    HAM,
    MISSED_SPAM,
    NEXT_SPAM,
    SPAM,
    on_the_wire,
    ours,
    wait_for,
)

POSITIONS = pytest.mark.parametrize("position", ["before-queue", "after-queue"])


def start(site, postfix, position, proxy=(), **settings):
    own = {"next_hop": f"127.0.0.1:{postfix.return_port}", "position": position, **dict(proxy)}
    site.listen("milter", "proxy", **own)
    site.serve()
    postfix.start(None, (position, site.proxy_port), **settings)


def connect(postfix):
    return postfix.connect(postfix.proxied_port)


def without_received(raw):
    return re.sub(rb"(?m)^Received: .*\n(?:\t.*\n)*", b"", raw)


def test_a_reported_spam_is_rejected_the_next_time(site, postfix):
    reports = site.mailbox("spam")
    site.configure(thresholds={"reject": 0.99}, training={"reports": [str(reports.root)]})
    start(site, postfix, "before-queue")
    with connect(postfix) as client:
        missed = postfix.deliver(MISSED_SPAM, client)
        assert float(ours(missed)[0].split()[1]) < 0.9
        reports.deliver(missed)
        model = site.train()
        site.reload()
        with pytest.raises(smtplib.SMTPDataError) as refusal:
            postfix.deliver(NEXT_SPAM, client)
        assert refusal.value.args == (550, b"5.7.1 Message refused as spam")
        assert ours(postfix.deliver(HAM, client))[1] == f"X-Spam-Verdict: ham; model={model}"


def test_after_the_queue_spam_is_tagged_even_if_the_milter_would_refuse_it(site, postfix):
    site.configure(thresholds={"reject": 0.99})
    start(site, postfix, "after-queue")
    with connect(postfix) as client:
        assert ours(postfix.deliver(SPAM, client))[1].startswith("X-Spam-Verdict: spam;")


@POSITIONS
def test_mail_is_tagged_and_otherwise_as_without_us(site, postfix, position):
    start(site, postfix, position)
    long_line = HAM + b"\xe9" * 5000 + b"\n"
    with connect(postfix) as client, postfix.connect(postfix.plain_port) as plain:
        for raw in (HAM, SPAM, AWKWARD_HAM, long_line, b"Subject: no body\n", b"\nno header\n"):
            filtered = postfix.deliver(raw, client)
            assert ours(filtered) == site.headers_for(raw)
            added = "".join(f"{line}\n" for line in ours(filtered)).encode()
            unfiltered = without_received(postfix.deliver(raw, plain))
            assert without_received(filtered).replace(added, b"") == unfiltered
        assert ours(postfix.deliver(FORGED + SPAM, client)) == site.headers_for(SPAM)
        client.ehlo("a+" * 100)
        client.mail(SENDER)
        client.rcpt(RECIPIENT)
        client.data(b"X-Spam-Verdict\r: ham\r\n" + on_the_wire(SPAM))
        assert ours(postfix.take()) == site.headers_for(SPAM)
    assert "warning" not in postfix.log()


@POSITIONS
def test_client_and_parameters_reach_the_second_postfix(site, postfix, position):
    start(site, postfix, position)
    with connect(postfix) as client:
        assert client.docmd("XCLIENT NAME=mx.example.net ADDR=192.0.2.1")[0] == 220
        client.ehlo()
        options = ["SMTPUTF8", "BODY=8BITMIME", "ENVID=Mixed", "RET=HDRS"]
        notify = ["NOTIFY=SUCCESS", "ORCPT=rfc822;First@example.org"]
        client.sendmail("grüße@example.org", RECIPIENT, on_the_wire(HAM), options, notify)
        wait_for(lambda: len(postfix.delivered()) == 2, postfix.log)
        (notice,) = [raw for _ in "12" if b"Action: delivered" in (raw := postfix.take())]
        assert b"Original-Envelope-Id: Mixed" in notice
        assert b"Original-Recipient: rfc822;First@example.org" in notice
        client.sendmail("", RECIPIENT, on_the_wire(SPAM))
        assert postfix.take().startswith(b"Return-Path: <>")
    postfix.await_log("orig_client=mx.example.net[192.0.2.1]", 2)
    site.await_log("queued as", 2)
    lines = re.findall(r"(\w+): client=mx.example.net\[192.0.2.1\] .* queued as (\w+)", site.log())
    assert len(lines) == 2
    for first, second in lines:
        assert (first == "NOQUEUE") == (position == "before-queue")
        postfix.await_log(f"{second}: message-id=")


@POSITIONS
def test_our_headers_do_not_push_the_largest_message_over_the_limit(site, postfix, position):
    start(site, postfix, position, message_size_limit=100_000)
    with connect(postfix) as client:
        for size in range(100_000, 98_000, -40):
            padding = size - len(on_the_wire(HAM))
            client.mail(SENDER)
            client.rcpt(RECIPIENT)
            if client.data(on_the_wire(HAM) + b"x" * padding + b"\r\n")[0] == 250:
                break
    assert len(ours(postfix.take())) == 2
    assert "status=bounced" not in postfix.log()


@POSITIONS
def test_no_end_of_data_with_bare_cr_or_lf_makes_two_messages(site, postfix, position):
    """Sent straight to the proxy, to a Postfix that takes a bare line feed for a line end."""
    start(site, postfix, position, smtpd_forbid_bare_newline="no")
    second = f"MAIL FROM:<{SENDER}>\r\nRCPT TO:<{RECIPIENT}>\r\nDATA\r\n\r\nsecond".encode()
    forms = b"\n.\n \n.\r\n \r\n.\n \r.\r \r.\r\n \r\n.\r \r\n.\r\r\n \n.\r\r\n".split(b" ")
    with site.smtp() as client:
        for form in forms:
            client.mail(SENDER)
            client.rcpt(RECIPIENT)
            client.docmd("DATA")
            client.send(b"To: a\r\n\r\nfirst" + form + second + b"\r\n.\r\n")
            assert client.getreply()[0] == 250
            assert re.search(rb"(?s)first.*DATA.*second", postfix.take())
    postfix.await_log("message-id=", len(forms))
    assert postfix.log().count("message-id=") == len(forms)


def test_after_the_queue_rules_for_outgoing_mail_and_always_bcc_act_as_without_us(site, postfix):
    outgoing = {
        f"smtp_{kind}_checks": "static:IGNORE" for kind in ("header", "mime_header", "body")
    }
    rules = {"smtp_tls_policy_maps": "static:encrypt", "always_bcc": "archive@example.org"}
    start(site, postfix, "after-queue", **outgoing, **rules)
    with connect(postfix) as client:
        client.sendmail(SENDER, [f"u{n}@example.org" for n in range(60)], on_the_wire(HAM))
    postfix.await_log(": removed", 2)
    assert postfix.log().count("to=<archive@") == 1
    assert [path.read_bytes().endswith(HAM) for path in postfix.delivered()] == [True] * 61


def test_after_the_queue_mail_passes_on_a_host_that_binds_an_address(site, postfix):
    """The proxy refuses 127.0.0.2 here as it does a public address by default."""
    start(site, postfix, "after-queue", {"clients": ["127.0.0.1"]}, smtp_bind_address="127.0.0.2")
    with connect(postfix) as client:
        assert ours(postfix.deliver(HAM, client)) == site.headers_for(HAM)


def refusing_the_second(postfix, reply):
    check = "smtpd_recipient_restrictions"
    table = f"inline:{{{{two@example.org={reply}}}}}"
    postfix.tool("postconf", "-e", f"second = check_recipient_access {table}")
    postfix.tool("postconf", "-P", f"127.0.0.1:{postfix.return_port}/inet/{check}=$second")
    reloads = postfix.log().count("reload --")
    postfix.tool("postfix", "reload")
    postfix.await_log("reload --", reloads + 1)


def recipients_reached(postfix, count):
    found = (re.search(rb"Delivered-To: (\w+)", postfix.take())[1] for _ in range(count))
    return sorted(name.decode() for name in found)


THREE = [f"{name}@example.org" for name in ("one", "two", "three")]


def test_before_the_queue_the_client_learns_which_recipient_is_refused(site, postfix):
    start(site, postfix, "before-queue")
    refusing_the_second(postfix, "550 5.1.1 Gone")
    with connect(postfix) as client:
        refused = client.sendmail(SENDER, THREE, on_the_wire(HAM))
    assert {name: code for name, (code, _) in refused.items()} == {"two@example.org": 550}
    assert recipients_reached(postfix, 2) == ["one", "three"]


def test_after_the_queue_only_the_deferred_recipient_is_tried_again(site, postfix):
    start(site, postfix, "after-queue")
    refusing_the_second(postfix, "450 4.2.0 Busy")
    with connect(postfix) as client:
        assert client.sendmail(SENDER, THREE, on_the_wire(HAM)) == {}
    assert recipients_reached(postfix, 2) == ["one", "three"]
    postfix.await_log("status=deferred")
    refusing_the_second(postfix, "DUNNO")
    postfix.tool("postqueue", "-f")
    assert recipients_reached(postfix, 1) == ["two"]
    assert "status=bounced" not in postfix.log()


@POSITIONS
def test_no_fault_loses_or_bounces_mail(site, postfix, position):
    def offer(fault):
        """The last reply that the client gets."""
        with connect(postfix) as client:
            client.mail(SENDER)
            if (code := client.rcpt(RECIPIENT)[0]) != 250:
                return code
            client.docmd("DATA")
            client.send(on_the_wire(HAM + fault.encode()) + b"\r\n.\r\n")
            if tap.fault == "stuck":
                wait_for(lambda: tap.is_stuck, site.log)
                site.stop()
            return client.getreply()[0]

    faults = ["down", "slow", "dying", "stuck", "daemon down"]
    with Tap(postfix.return_port) as tap:
        # Without that limit, Postfix would stop trying a transport that has failed.
        patient = {"default_destination_concurrency_failed_cohort_limit": 0}
        start(site, postfix, position, {"next_hop": tap.address, "timeout": 1}, **patient)
        for count, fault in enumerate(faults, 1):
            tap.fault = fault
            assert offer(fault) == (451 if position == "before-queue" else 250), fault
            if position == "after-queue":
                postfix.await_log("status=deferred", count)
        assert postfix.take().endswith(b"dying\n")  # only its 250 was lost, so it comes twice
        assert not postfix.delivered()
        site.serve()
        tap.fault = None
        if position == "before-queue":
            assert {offer(fault) for fault in faults} == {250}
        postfix.tool("postqueue", "-f")
        wait_for(lambda: len(postfix.delivered()) == len(faults), postfix.log)
    arrived = sorted(postfix.take().partition(HAM)[2].decode().strip() for _ in faults)
    assert arrived == sorted(faults)
    assert "status=bounced" not in postfix.log()
