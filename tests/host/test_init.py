"""`spamd init` on private instances of Postfix and Dovecot. tests/deploy has Debian's own."""

import os
import re
import shutil
import subprocess

import pytest

from bench.maildirs import Mailbox
from spamd.config.load import load_settings
from spamd.demo.examples import example_mail
from tests.site import HAM, SPAM

OTHERS = "inet:127.0.0.1:1, { unix:dmarc/socket, default_action=tempfail }"


@pytest.fixture
def init(new_site, postfix, monkeypatch):
    """Takes Dovecot's configuration, and gives the output and the settings."""
    if not (doveconf := shutil.which("doveconf")):
        pytest.skip("Dovecot is not installed")
    folder = new_site.folder
    (folder / "bin").mkdir()
    (folder / "bin/doveconf").write_text(
        f'#!/bin/sh\nexec {doveconf} -c {folder}/dovecot.conf "$@"\n'
    )
    (folder / "bin/doveconf").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("MAIL_CONFIG", str(postfix.folder / "etc"))
    postfix.configure(None)
    new_site.config.unlink()

    def run(dovecot=""):
        (folder / "dovecot.conf").write_text(dovecot.replace("HERE", str(folder)))
        return new_site.run("init").stdout, load_settings(new_site.config)

    return run


def follow(output):
    for command in re.findall(r"(?m)^ {5}(postconf .*)", output):
        subprocess.run(command, shell=True, check=True)


def postconf(*arguments):
    return subprocess.check_output(["postconf", *arguments], text=True).strip()


def test_we_go_after_other_milters_and_only_once(init, postfix, new_site):
    postfix.tool(
        "postconf",
        "-e",
        f"others = {OTHERS}",
        "smtpd_milters = $others",
        "milter_default_action = reject",
    )
    postfix.tool("postconf", "-MX", f"127.0.0.1:{postfix.plain_port}/inet")
    output, _ = init()
    assert "its milters: inet:127.0.0.1:1, unix:dmarc/socket" in output
    follow(output)
    assert (
        postconf("-h", "smtpd_milters") == "$others, { inet:127.0.0.1:7830, default_action=accept }"
    )
    assert postconf("-h", "milter_default_action") == "reject"
    new_site.config.write_text("# mine\n")
    again, _ = init()
    assert ("postconf" in again, new_site.config.read_text()) == (False, "# mine\n")


def test_a_list_of_milters_in_master_cf_is_extended_there(init, postfix):
    postfix.tool(
        "postconf", "-M", "smtp/inet=smtp inet n - y - - smtpd -o smtpd_milters=inet:127.0.0.1:1"
    )
    follow(init()[0])
    assert (
        postconf("-Pxh", "smtp/inet/smtpd_milters")
        == "inet:127.0.0.1:1, { inet:127.0.0.1:7830, default_action=accept }"
    )
    assert postconf("-h", "smtpd_milters") == ""


@pytest.mark.parametrize(
    "dovecot",
    [
        "mail_location = maildir:HERE/vmail/%d/%n/Maildir:INDEX=/tmp",
        "mail_location = HERE/vmail/%d/%n/Maildir",
        "mail_home = HERE/vmail/%Ld/%{username}\nmail_location = maildir:~/Maildir",
        "mail_location = maildir:%h/Maildir\n"
        "userdb {\ndriver = static\nargs = uid=1 home=HERE/vmail/%d/%n\n}",
    ],
)
def test_virtual_users_and_their_junk_are_found(init, new_site, dovecot):
    for user, junk in (("alice", "Junk"), ("bob", "Rubbish")):
        for raw in example_mail("ham", range(30)):
            new_site.mailbox(user).deliver(raw)
        Mailbox(new_site.mailbox(user).root / f".{junk}").deliver(SPAM)
    special = (
        "\nnamespace inbox {\ninbox = yes\nprefix = INBOX.\n"
        "mailbox Rubbish {\nspecial_use = \\Junk\n}\n}\n"
    )
    output, settings = init(dovecot + special)
    assert settings.training.ham == (f"{new_site.folder}/vmail/*/*/Maildir",)
    assert settings.training.junk_names == ("Rubbish",)
    assert "Junk:     2 messages in 2 folders" in output
    assert "Ham:      60 messages in 2 folders" in output
    assert "It needs 48 more spam" in output
    assert 'fileinto :create "INBOX.Rubbish"' in output
    assert "collect" not in output + new_site.config.read_text()


def test_mboxes_are_counted_and_little_ham_brings_up_collect(init, new_site):
    (mail := new_site.folder / "home/alice/mail").mkdir(parents=True)
    (mail / "Spam").write_bytes(b"From a Mon Jan  1 00:00:00 2024\n%s\n" % SPAM * 3)
    (mail / "inbox").write_bytes(b"From a Mon Jan  1 00:00:00 2024\n%s\n" % HAM)
    output, settings = init("mail_location = mbox:HERE/home/%u/mail")
    assert "Junk:     3 messages in 1 folder" in output
    assert "turn on training.collect" in output
    assert not settings.training.collect
    new_site.config.write_text(new_site.config.read_text().replace("# collect:", "collect:"))
    assert load_settings(new_site.config).training.collect


@pytest.mark.parametrize(
    ("dovecot", "proposed"),
    [("mail_location = mdbox:~/mdbox", '# spam: ["imaps:'), ("", "# reports:")],
)
def test_a_store_that_cannot_be_read_gets_a_proposal(init, new_site, dovecot, proposed):
    output, settings = init(dovecot)
    assert not settings.training.sources
    assert "1. Say where your users put spam" in output
    assert proposed in new_site.config.read_text()
