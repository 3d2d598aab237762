"""The real daemon between a client and a next hop that shows the bytes."""

import re
import smtplib

import pytest

from spamd.daemon.proxy.session import MAX_COMMAND_BYTES
from tests.site import AWKWARD_HAM, FORGED, HAM, SPAM, on_the_wire, ours, wait_for

SENDER, RECIPIENT = "from@example.net", "to@example.org"
BEGINNING = b"MAIL FROM:<a@example.net>\r\nRCPT TO:<b@example.org>\r\nDATA\r\n"


def codes(client, count):
    return [client.getreply()[0] for _ in range(count)]


def send_as_it_is(client, data):
    """With its own final dot."""
    client.send(BEGINNING)
    assert codes(client, 3) == [250, 250, 354]
    client.send(data)
    return client.getreply()[0]


def below_ours(message):
    assert message.startswith(b"X-Spam-Probability: ")
    return message.split(b"\r\n", 2)[2]


def test_only_what_both_we_and_the_next_hop_implement_is_announced(proxy, next_hop):
    proxy.serve()
    own = {"pipelining": "", "xforward": "NAME ADDR PORT PROTO HELO IDENT SOURCE"}
    with proxy.smtp() as client:
        passed_through = {"8bitmime": "", "dsn": "", "smtputf8": "", "size": "90000000"}
        assert client.esmtp_features == own | passed_through
        assert [client.docmd(verb)[0] for verb in ("STARTTLS", "AUTH PLAIN", "BDAT 0")] == [500] * 3
    next_hop.extensions = [b"8BITMIME"]
    next_hop.hang_up()
    with proxy.smtp() as client:
        assert client.esmtp_features == own | {"8bitmime": ""}


def test_commands_are_relayed_as_they_came_and_answers_passed_back(proxy, next_hop):
    next_hop.answers[b"RCPT TO:<gone"] = b"550-5.1.1 No such\r\n550 5.1.1 user"
    proxy.serve()
    commands = [
        "MAIL FROM:<ü@example.net> SMTPUTF8 BODY=8BITMIME ENVID=aB SIZE=9 AUTH=<>".encode(),
        b'RCPT TO:<"a..b"@example.org> NOTIFY=SUCCESS,FAILURE ORCPT=rfc822;aB+2Bc@example.org',
        b"RCPT to: <@relay.example:caf\xe9(comment)@example.org>",
        b"RCPT TO:<=?utf-8?q?word?=@example.org> ORCPT=rfc822;" + b"long" * 1000,
        b"RCPT TO:<gone@example.org>",
    ]
    with proxy.smtp() as client:
        client.send(b"\r\n".join([*commands, b"DATA", b""]))
        replies = [client.getreply() for _ in range(6)]
        assert replies[:5] == [(250, b"2.0.0 Fine")] * 4 + [(550, b"5.1.1 No such\n5.1.1 user")]
        client.send(on_the_wire(HAM) + b".\r\nMAIL FROM:<>\r\nRCPT TO:<b@example.org>\r\nDATA\r\n")
        assert client.getreply() == (250, b"2.0.0 Queued as NEXT")
        assert codes(client, 3) == [250, 250, 354]
        client.send(on_the_wire(SPAM) + b".\r\n")
        assert codes(client, 1) == [250]
    bounce = [b"MAIL FROM:<>", b"RCPT TO:<b@example.org>"]
    assert next_hop.received(b"MAIL", b"RCPT") == commands + bounce
    assert ours(next_hop.messages[1]) == proxy.headers_for(SPAM)
    assert 'action=accept reply="250 2.0.0 Queued as NEXT" time=' in proxy.log()
    assert 'has refused to=<gone@example.org> with "550 5.1.1 user"' in proxy.log()
    assert proxy.log().count("gone@") == 1
    assert next_hop.received(b"EHLO") == [b"EHLO mx.example.org"]


def test_bytes_are_untouched_but_for_our_headers(proxy, next_hop):
    proxy.serve()
    long_lines = HAM + b"x" * 3_000_000 + b"\n\0 a stray\r in a line\n" + b"." * 999 + b"\n"
    with proxy.smtp() as client:
        for raw in (AWKWARD_HAM, long_lines, b"Subject: no body\n", b"\nno header\n", b""):
            data = re.sub(rb"(?m)^\.", b"..", on_the_wire(raw))
            assert send_as_it_is(client, data + b".\r\n") == 250
            assert below_ours(next_hop.messages[-1]) == data
            # `score` refuses an empty file, and an mbox may hold an empty message.
            assert ours(next_hop.messages[-1]) == proxy.headers_for(raw or b"From \n")
        client.sendmail(SENDER, RECIPIENT, on_the_wire(FORGED + SPAM))
    assert below_ours(next_hop.messages[-1]) == on_the_wire(b"X-Spam-Flag: NO\n" + SPAM)


def test_bare_cr_or_lf_cannot_end_data_early(proxy, next_hop):
    proxy.serve()
    ends = (b"\n", b"\r", b"\r\n", b"\r\r\n")
    forms = [a + b"." + b for a in ends for b in ends if not (a.endswith(b"\r\n") and b == b"\r\n")]
    with proxy.smtp() as client:
        for form in forms:
            data = b"To: a\r\n\r\nfirst" + form + BEGINNING + b"second\r\n.\r\nNOOP\r\n"
            assert send_as_it_is(client, data) == 250
            assert client.getreply() == (250, b"OK")
    assert len(next_hop.messages) == len(next_hop.received(b"MAIL")) == len(forms)
    for message in next_hop.messages:
        assert re.search(rb"(?s)first.*second", message)
        assert b"." not in message.splitlines()
        assert not re.search(rb"(?<!\r)\n", message)


def test_mail_that_is_too_big_to_scan_is_scored_on_its_beginning_and_relayed_whole(proxy, next_hop):
    proxy.configure(scan={"limit_mib": 1}, thresholds={"tag": 0.9, "reject": 0.9})
    proxy.serve()
    attachment = b"--b\nContent-Type: image/png\nContent-Transfer-Encoding: base64\n\n"
    lines = b"".join(b"%076d\n" % number for number in range(450_000))
    ham, spam = (
        b"Content-Type: multipart/mixed; boundary=b\n%s\n\n--b\n\n%s" % tuple(raw.split(b"\n\n", 1))
        + attachment
        + lines
        for raw in (HAM, SPAM)
    )
    with proxy.smtp() as client:
        assert send_as_it_is(client, on_the_wire(spam) + b".\r\n") == 550
        assert send_as_it_is(client, b"X: y\r\n" * 1_000_000 + b".\r\n") == 451
        assert send_as_it_is(client, on_the_wire(ham) + b".\r\n") == 250
    (message,) = next_hop.messages
    assert len(message) > 32 << 20
    assert below_ours(message) == on_the_wire(ham)
    assert ours(message) == proxy.headers_for(ham)


def test_spam_is_refused_only_before_the_queue(proxy, next_hop):
    proxy.configure(thresholds={"reject": 0.99})
    proxy.serve()
    with proxy.smtp() as client:
        for ident in ("[UNAVAILABLE]", "4F3A21"):
            client.docmd(f"XFORWARD IDENT={ident}")
            with pytest.raises(smtplib.SMTPDataError, match=r"550.*refused as spam"):
                client.sendmail(SENDER, RECIPIENT, on_the_wire(SPAM))
        assert proxy.log().count("is proxy.position true?") == 1
        assert not next_hop.received(b"DATA")
        proxy.listen("milter", "proxy", next_hop=next_hop.address)
        proxy.reload()
        client.sendmail(SENDER, RECIPIENT, on_the_wire(SPAM))
    (message,) = next_hop.messages
    assert ours(message)[1].startswith("X-Spam-Verdict: spam;")


def test_xforward_is_merged_passed_on_and_lapses(proxy, next_hop):
    proxy.serve()
    with proxy.smtp() as client:
        assert client.docmd("XFORWARD NAME=[UNAVAILABLE] ADDR=IPV6:2001:db8::1 PORT=25")[0] == 250
        assert client.docmd("XFORWARD HELO=a+0D+0Ab IDENT=4F3A21")[0] == 250
        assert client.docmd("XFORWARD LOGIN=someone")[0] == 501
        for _ in range(2):
            client.sendmail(SENDER, RECIPIENT, on_the_wire(HAM))
        client.docmd("XFORWARD ADDR=192.0.2.1")
        client.rset()
        client.sendmail(SENDER, RECIPIENT, on_the_wire(HAM))
        client.mail(SENDER)
        assert client.docmd("XFORWARD ADDR=192.0.2.1")[0] == 503
    assert next_hop.received(b"XFORWARD") == [
        b"XFORWARD NAME=[UNAVAILABLE] ADDR=IPV6:2001:db8::1 HELO=a+0D+0Ab IDENT=4F3A21"
    ]
    clients = re.findall(r"(\w+): client=(\S+)", proxy.log())
    assert clients == [("4F3A21", "[2001:db8::1]"), *[("NOQUEUE", "[127.0.0.1]")] * 2]


def test_bad_commands_are_refused_and_never_relayed(proxy, next_hop):
    proxy.serve()
    with proxy.smtp() as client:
        for command, code in (
            (b"RCPT TO:<b@example.org>", 503),
            (b"MAIL", 501),
            (b"MAIL FROM:<a@example.net>\rRCPT TO:<b@example.org>", 501),
            (b"MAIL FROM:<" + b"a" * MAX_COMMAND_BYTES + b">", 500),
            (b"MAIL FROM:<a@example.net>", 250),
            (b"MAIL FROM:<a@example.net>", 503),
            (b"DATA", 554),
            (b"SECRET text", 500),
            (b"LHLO example.org", 421),
        ):
            client.send(command + b"\r\n")
            assert client.getreply()[0] == code
    wait_for(lambda: not next_hop.connections, lambda: "the next hop to be closed")
    assert [command[:4] for command in next_hop.commands] == [b"EHLO", b"MAIL", b"QUIT"]
    assert "it speaks LMTP" in proxy.log()
    assert "SECRET" not in proxy.log()
