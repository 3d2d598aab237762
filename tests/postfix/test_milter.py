"""Real Postfix in front of the real daemon."""

import re
import shutil
import smtplib
import subprocess
import sys
from pathlib import Path

import pytest

from bench.ports import free_port, is_listening
from spamd.filtering.filter import MAX_DELETIONS
from tests.dovecot.instance import PREAMBLE, VERSION
from tests.postfix.instance import RECIPIENT, SENDER
from tests.site import (
    AWKWARD_HAM,
    FORGED,
    HAM,
    MISSED_SPAM,
    NEXT_SPAM,
    ROOT,
    SPAM,
    on_the_wire,
    ours,
    wait_for,
)

PROTOCOLS = pytest.mark.parametrize("protocol", [2, 6])


def without_own_received(raw):
    """It has the queue id and the time."""
    return re.sub(rb"Received: from client\.example\.net.*\n(?:\t.*\n)*", b"", raw, count=1)


def begin(client, raw):
    """Leaves the client in the middle of DATA."""
    client.mail(SENDER)
    client.rcpt(RECIPIENT)
    assert client.docmd("DATA")[0] == 354
    client.send(on_the_wire(raw)[:100])


def finish(client, raw):
    client.send(on_the_wire(raw)[100:] + b".\r\n")
    return client.getreply()[0]


@PROTOCOLS
def test_ham_gets_our_headers_and_is_otherwise_byte_for_byte_the_same(site, postfix, protocol):
    site.serve()
    postfix.start(site.port, milter_protocol=protocol)
    for raw in (HAM, AWKWARD_HAM, b"Subject: no body\n", b"\nno header\n"):
        filtered = postfix.deliver(raw)
        with postfix.connect(postfix.plain_port) as client:
            plain = postfix.deliver(raw, client)
        assert ours(filtered) == site.headers_for(raw) == site.headers_for(filtered)
        added = "".join(f"{line}\n" for line in ours(filtered)).encode()
        assert without_own_received(filtered).replace(added, b"") == without_own_received(plain)
    assert site.score(HAM)["verdict"] == "ham"
    assert "warning: milter" not in postfix.log()


@PROTOCOLS
def test_spam_is_marked_and_forged_headers_are_gone(site, postfix, protocol):
    site.serve()
    postfix.start(site.port, milter_protocol=protocol)
    delivered = postfix.deliver(FORGED + SPAM.replace(b"To:", b"X-Spam-Verdict: ham\nTo:"))
    assert ours(delivered) == site.headers_for(SPAM)
    assert "X-Spam-Verdict: spam;" in ours(delivered)[1]
    assert b"forged" not in delivered
    assert b"X-Spam-Flag: NO\n" in delivered  # another filter's, since we are not set to write it


@PROTOCOLS
def test_one_connection_carries_ham_refused_spam_and_an_abandoned_message(site, postfix, protocol):
    site.configure(thresholds={"reject": 0.99}, reject={"reply": "550 5.7.1 100% spam"})
    site.serve()
    postfix.start(site.port, milter_protocol=protocol)
    with postfix.connect() as client:
        assert ours(postfix.deliver(FORGED + HAM, client)) == site.headers_for(HAM)
        with pytest.raises(smtplib.SMTPDataError) as refusal:
            postfix.deliver(SPAM, client)
        assert refusal.value.args == (550, b"5.7.1 100% spam")
        client.mail("abandoned@example.net")
        client.rcpt("abandoned@example.org")
        client.rset()
        client.ehlo()
        assert ours(postfix.deliver(MISSED_SPAM, client)) == site.headers_for(MISSED_SPAM)
    site.await_log("time=", 3)
    assert "abandoned" not in site.log()
    for queue_id in re.findall(r"(\w+): client=\S+\[127\.0\.0\.1\] from=<from@", site.log()):
        assert f"{queue_id}: message-id=" in postfix.log()
    assert site.log().count(f"[127.0.0.1] from=<{SENDER}> to=<{RECIPIENT}> message-id=<") == 3


def test_a_flood_of_forged_headers_is_removed_or_deferred_and_spares_postfix(site, postfix):
    site.serve()
    postfix.start(site.port)
    forged = b"X-Spam-Verdict: ham\n"
    assert ours(postfix.deliver(forged * MAX_DELETIONS + SPAM)) == site.headers_for(SPAM)
    with pytest.raises(smtplib.SMTPDataError, match=r"451.*too many X-Spam"):
        postfix.deliver(forged * 12_000 + SPAM)
    assert "panic" not in postfix.log()


def test_quarantined_spam_waits_in_the_hold_queue(site, postfix):
    site.configure(thresholds={"reject": 0.99}, reject={"action": "quarantine"})
    site.serve()
    postfix.start(site.port, queue_run_delay="1s")
    with postfix.connect() as client:
        client.sendmail(SENDER, [RECIPIENT], on_the_wire(SPAM))
    (held,) = (postfix.queue / "hold").iterdir()
    assert not postfix.delivered()
    postfix.tool("postsuper", "-H", held.name)
    assert ours(postfix.take())[1].startswith("X-Spam-Verdict: spam;")


def test_authenticated_mail_is_exempt_but_loses_forged_headers(site, postfix):
    site.configure(thresholds={"reject": 0.99})
    site.serve()
    postfix.start(site.port)
    with postfix.connect() as client:
        assert client.docmd("XCLIENT LOGIN=someone")[0] == 220
        client.ehlo()
        for _ in range(2):
            delivered = postfix.deliver(FORGED + SPAM, client)
            assert ours(delivered) == ["X-Spam-Verdict: unscored; reason=authenticated"]


def test_unix_socket_inside_the_chroot(site, postfix):
    (postfix.queue / "spamd").mkdir()
    address = f"unix:{postfix.queue}/spamd/milter"
    site.configure(listen={"milter": address}, milter={"socket_group": "postfix"})
    site.serve()
    postfix.start(site.port, smtpd_milters="unix:spamd/milter")
    assert ours(postfix.deliver(HAM)) == site.headers_for(HAM)


@pytest.mark.parametrize(("ours_first", "seen"), [(True, b"spam"), (False, b"none")])
def test_beside_a_pymilter_milter(site, postfix, ours_first, seen):
    pytest.importorskip("Milter", reason="pymilter is not installed")
    port = free_port()
    other = subprocess.Popen(
        [sys.executable, Path(__file__).with_name("other_milter.py"), str(port)]
    )
    try:
        wait_for(lambda: is_listening(port), lambda: "pymilter")
        site.serve()
        chain = [f"inet:127.0.0.1:{each}" for each in (site.port, port)]
        postfix.start(site.port, smtpd_milters=" ".join(chain if ours_first else chain[::-1]))
        delivered = postfix.deliver(SPAM)
    finally:
        other.kill()
        other.wait()
    assert b"\nX-Witness: %s\n" % seen in delivered
    assert ours(delivered)[1].startswith("X-Spam-Verdict: spam;")


def test_sighup_in_mid_message_switches_the_model_on_the_same_connection(site, postfix):
    site.configure(thresholds={"reject": 0.99})
    site.serve()
    postfix.start(site.port, milter_default_action="tempfail")
    with postfix.connect() as client:
        missed = postfix.deliver(MISSED_SPAM, client)
        assert "ham;" in ours(missed)[1]
        begin(client, NEXT_SPAM)
        model = site.report(missed)
        site.reload()
        assert finish(client, NEXT_SPAM) == 550
        assert ours(postfix.deliver(HAM, client))[1] == f"X-Spam-Verdict: ham; model={model}"
    assert "warning: milter" not in postfix.log()


def test_sigterm_finishes_a_message_that_has_only_just_begun(site, postfix):
    site.serve()
    postfix.start(site.port, milter_default_action="tempfail")
    with site.connect() as idle, postfix.connect() as client:
        client.mail(SENDER)
        site.daemon.terminate()
        assert idle.recv(1) == b""
        client.rcpt(RECIPIENT)
        assert client.data(on_the_wire(HAM))[0] == 250
    assert site.daemon.wait(30) == 0
    assert ours(postfix.take()) == site.headers_for(HAM)


def test_a_stop_lets_no_mail_of_an_open_smtp_session_pass_unfiltered(site, postfix):
    site.configure(stop_timeout=12)
    site.serve()
    postfix.start(site.port)
    with site.connect() as idle, postfix.connect() as client:
        site.daemon.terminate()
        assert idle.recv(1) == b""
        accepted = 0
        while client.mail(SENDER)[0] == 250:
            client.rcpt(RECIPIENT)
            assert client.data(on_the_wire(FORGED + SPAM))[0] == 250
            assert ours(postfix.take())[-1].startswith("X-Spam-Verdict: spam;")
            accepted += 1
        assert site.daemon.wait(30) == 0
    assert accepted
    assert "421 4.3.2" in postfix.log()
    assert "unfinished" not in site.log()


def test_documented_lines_let_mail_through_while_we_are_down(site, postfix):
    postfix.start(site.port)
    assert postfix.deliver(HAM).endswith(HAM)


def test_fault_can_be_a_temporary_failure(site, postfix):
    site.configure(scan={"on_fault": "tempfail"})
    site.spoil_model()
    site.serve()
    postfix.start(site.port)
    with pytest.raises(smtplib.SMTPDataError) as refusal:
        postfix.deliver(HAM)
    assert refusal.value.smtp_code == 451


def test_documented_sieve_rule_files_only_spam(site, postfix):
    if not shutil.which("sieve-test"):
        pytest.skip("Dovecot's sieve-test is not installed")
    site.serve()
    postfix.start(site.port)
    home = postfix.folder / "mail"
    shutil.copy(ROOT / "config/junk.sieve", home)
    location = {"2.3": "mail_location = maildir:", "2.4": "mail_driver = maildir\nmail_path = "}
    (home / "dovecot.conf").write_text(f"{PREAMBLE}{location[VERSION]}{home}/Maildir\nssl = no\n")
    for raw, box in ((SPAM, "Junk"), (HAM, "INBOX")):
        (home / "message").write_bytes(postfix.deliver(raw))
        command = ["sieve-test", "-c", home / "dovecot.conf", home / "junk.sieve", home / "message"]
        account = {
            "user": "nobody",
            "group": "nogroup",
            "env": {"HOME": home, "PATH": "/usr/bin", "USER": "nobody"},
        }
        output = subprocess.check_output(command, text=True, **account)
        assert re.findall(r"store message in folder: (\w+)", output) == [box]
