"""`spamc -L`, from the daemon's spool to the model."""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.site import HAM, MISSED_SPAM, NEXT_SPAM, wait_for

LEARNT = (0, b"Message successfully un/learned\n")


@pytest.fixture
def told(site):
    site.listen("spamc")
    site.configure(spamc={"tell": True})
    site.serve()
    return site


def tellers(site):
    with closing(sqlite3.connect(site.state / "samples.sqlite")) as samples:
        return sorted(samples.execute("SELECT user, is_spam FROM acts WHERE user != ''"))


def test_tell_is_off_by_default(site, spamc):
    site.listen("spamc")
    site.serve()
    assert spamc(MISSED_SPAM, "-L", "spam")[0] != 0
    assert re.fullmatch(
        rb"SPAMD/1.0 69 .*spamc.tell\r\n", site.ask(b"TELL SPAMC/1.5\r\n\r\n" + HAM)
    )
    assert not list(site.state.glob("daemon/told/*"))


def test_a_message_is_learnt_relabelled_and_forgotten(told, spamc):
    assert spamc(NEXT_SPAM, "-c")[0] == 0
    assert spamc(MISSED_SPAM, "-L", "spam", "-u", "one@example.org") == LEARNT
    assert told.learn() == (51, 50, 0, 0)
    assert spamc(NEXT_SPAM, "-c")[0] == 1
    assert not list(told.state.glob("daemon/told/*"))
    assert "spamc.tell" in told.run("status").stdout

    for lesson in ("ham", "spam", "ham"):
        assert spamc(MISSED_SPAM, "-L", lesson, "-u", "one@example.org") == LEARNT
    assert spamc(MISSED_SPAM, "-L", "forget", "-u", "two@example.org") == LEARNT
    assert told.learn() == (50, 51, 0, 0)
    assert spamc(MISSED_SPAM, "-L", "forget", "-u", "one@example.org") == LEARNT
    assert told.learn() == (50, 50, 0, 0)


def test_what_cannot_be_read_waits_for_a_run_that_can(told, spamc, without_root):
    spamc(MISSED_SPAM, "-L", "spam")
    (path,) = told.state.glob("daemon/told/*")
    path.chmod(0)
    assert told.learn(prefix=without_root, status=1) == (50, 50, 0, 0)
    path.chmod(0o600)
    assert told.learn() == (51, 50, 0, 0)


def test_who_has_told_is_never_a_path_or_the_sysadmin_and_exclusions_hold(told, spamc):
    told.configure(training={"exclude": ["three@example.org"]})
    spamc(b"Delivered-To: two@example.org\n" + MISSED_SPAM, "-L", "spam", "-u", "vmail")
    spamc(NEXT_SPAM, "-L", "spam", "-u", "../../Escaped")
    spamc(HAM, "-L", "spam", "-u", "three@example.org")
    told.ask(b"TELL SPAMC/1.5\r\nMessage-class: HAM\r\nSet: local\r\n\r\n" + HAM)
    assert len(list(told.state.glob("daemon/told/[0-9]*"))) == 4
    told.learn("--dry-run")
    told.learn()
    assert tellers(told) == [("../../escaped", 1), ("spamc", 0), ("two@example.org", 1)]


def test_only_what_was_done_is_confirmed(told):
    def tell(*headers, raw=HAM):
        return told.ask(b"\r\n".join((b"TELL SPAMC/1.5", *headers, b"", raw)))

    done = b"SPAMD/1.1 0 EX_OK\r\n%s\r\n"
    assert tell(b"Message-class: spam", b"Set: remote") == done % b""
    assert tell(b"Message-class: spam", b"Set: local,remote") == done % b"DidSet: local\r\n"
    assert tell(b"Remove: local, remote") == done % b"DidRemove: local\r\n"
    assert tell(b"Set: local").startswith(b"SPAMD/1.0 76 Message-class")
    assert tell(b"Set: local", b"Remove: local").startswith(b"SPAMD/1.0 76 ")
    assert tell(b"Remove: local", raw=b"").startswith(b"SPAMD/1.0 65 not mail")
    spool = told.state / "daemon/told"
    assert len(list(spool.iterdir())) == 2
    (spool / f"0.0-{1 << 30}").touch()
    assert tell(b"Remove: local").startswith(b"SPAMD/1.0 75 too much waits")
    spool.rename(told.folder / "away")
    spool.touch()
    assert tell(b"Remove: local").startswith(b"SPAMD/1.0 75 the message cannot be stored")


def test_an_imapsieve_script_reports_what_a_user_moves(told, spamc, dovecot):
    sieve = dovecot.folder / "sieve"
    (sieve / "learn").write_text(
        f'#!/bin/sh\nexec spamc -d 127.0.0.1 -p {told.spamc_port} -u "$1" -L spam\n'
    )
    (sieve / "learn").chmod(0o755)
    (sieve / "learn.sieve").write_text(
        'require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];\n'
        'if environment :matches "imap.user" "*" { pipe :copy "learn" ["${1}"]; }\n'
    )
    dovecot.start_with_imapsieve(sieve / "learn.sieve")
    dovecot.fill("one", "INBOX", [MISSED_SPAM])
    with dovecot.login("one") as client:
        client.select_folder("INBOX")
        client.move(client.search(), "Junk")
    wait_for(lambda: "told: spam" in told.log(), dovecot.log)
    told.learn()
    assert tellers(told) == [("one@example.org", 1)]
    assert spamc(NEXT_SPAM, "-c")[0] == 1

    # The folder says the same as the script did, and adds no second sample.
    told.configure(training={"spam": [f"{dovecot.mail}/*/*/Maildir/.Junk"]})
    assert told.learn() == (51, 50, 0, 0)
    assert tellers(told) == [("one@example.org", 1)]
