"""`spamd init` on private instances of Postfix and Dovecot. tests/deploy has Debian's own."""

import os
import re
import shutil
import subprocess

import pytest

from bench.maildirs import Mailbox
from spamd.config.load import load_settings
from spamd.demo.examples import example_mail
from tests.dovecot.instance import PREAMBLE, VERSION
from tests.site import HAM, ROOT, SPAM

OTHERS = "inet:127.0.0.1:1, { unix:dmarc/socket, default_action=tempfail }"


@pytest.fixture
def init(new_site, postfix, monkeypatch):
    """Takes Dovecot's lines, between semicolons, and gives the output and the settings."""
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
        lines = dovecot.replace("HERE", str(folder)).replace("; ", "\n")
        (folder / "dovecot.conf").write_text(f"{PREAMBLE}{lines}\n")
        return new_site.run("init").stdout, load_settings(new_site.config)

    return run


def by_version(old, new):
    return old if VERSION == "2.3" else new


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


OLD_MAILDIR = "mail_location = maildir:~/Maildir"
OLD_HOME = "HERE/vmail/%d/%n"
OLD_LOCATIONS = [
    f"mail_location = maildir:{OLD_HOME}/Maildir:INDEX=/tmp",
    f"mail_location = {OLD_HOME}/Maildir",
    "mail_location = maildir:HERE/vmail/%Ld/%1n%1.9n/Maildir",
    f"mail_home = HERE/vmail/%Ld/%{{username}}; {OLD_MAILDIR}",
    f"mail_home = {OLD_HOME}; mail_location = maildir:%Lh/Maildir/",
    f"mail_home = {OLD_HOME}; mail_location = maildir:%L{{home}}/Maildir",
    f"mail_home = {OLD_HOME}; {OLD_MAILDIR}:INBOX=~/Maildir/.INBOX",
    f"mail_home = {OLD_HOME}",
    f"mail_location = mbox:~/mail; namespace inbox {{; location = maildir:{OLD_HOME}/Maildir; }}",
    *(
        f"mail_home = HERE/stale/%u; {OLD_MAILDIR}; userdb {{; {userdb}; }}"
        for userdb in (
            f"driver = static; args = uid=1 home={OLD_HOME}",
            f"driver = static; args = mail=maildir:{OLD_HOME}/Maildir",
            f"driver = passwd; override_fields = home={OLD_HOME}",
            "driver = passwd-file; args = username_format=%u HERE/users",
            f"driver = passwd-file; args = HERE/homeless; default_fields = home={OLD_HOME}",
        )
    ),
]
MAILDIR = "mail_driver = maildir; mail_path = ~/Maildir"
HOME = "HERE/vmail/%{user | domain}/%{user | username | lower}"
LOCATIONS = [
    f"mail_driver = maildir; mail_path = {HOME}/Maildir",
    f"mail_path = {HOME}/Maildir",
    f"mail_home = {HOME}; {MAILDIR}",
    f"mail_home = {HOME}; mail_path = %{{home}}/Maildir",
    f"mail_home = {HOME}; mail_driver = maildir; mail_path = %{{home | lower}}/Maildir/",
    f"mail_home = {HOME}; {MAILDIR}; mail_inbox_path = ~/Maildir/.INBOX",
    f"mail_home = {HOME}; mail_driver = maildir",
    f"mail_home = {HOME}",
    f"mail_home = {HOME}; mail_driver = mbox; namespace inbox {{; {MAILDIR}; }}",
    *(
        f"mail_home = HERE/stale/%{{user}}; {MAILDIR}; userdb {userdb}; }}"
        for userdb in (
            f"static {{; fields {{; home = {HOME}; }}",
            f"static {{; fields {{; mail_path = {HOME}/Maildir; }}",
            f"passwd {{; fields {{; home = {HOME}; }}",
            "mine {; driver = passwd-file; passwd_file_path = HERE/users",
            f"passwd-file {{; passwd_file_path = HERE/homeless; "
            f"fields {{; home:default = {HOME}; }}",
        )
    ),
]


@pytest.mark.parametrize("dovecot", by_version(OLD_LOCATIONS, LOCATIONS))
def test_virtual_users_and_their_junk_are_found(init, new_site, dovecot):
    for user, junk in (("alice", "Junk"), ("bob", "Rubbish")):
        for raw in example_mail("ham", range(30)):
            new_site.mailbox(user).deliver(raw)
        Mailbox(new_site.mailbox(user).root / f".{junk}").deliver(SPAM)
    folder = new_site.folder
    Mailbox(folder / "stale/alice/Maildir").deliver(HAM)
    (folder / "users").write_text(f"bob@example.org:x:1:1::{folder}/vmail/example.org/bob::\n")
    (folder / "homeless").write_text("bob@example.org:x\n")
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
    output, settings = init(
        by_version("mail_location = mbox:HERE/home/%u/mail", "mail_path = HERE/home/%{user}/mail")
    )
    assert "Junk:     3 messages in 1 folder" in output
    assert 'fileinto :create "Spam"' in output
    assert "turn on training.collect" in output
    assert not settings.training.collect
    new_site.config.write_text(new_site.config.read_text().replace("# collect:", "collect:"))
    assert load_settings(new_site.config).training.collect


@pytest.mark.parametrize(
    ("dovecot", "proposed"),
    [
        (by_version("mail_location = mdbox:~/mdbox", "mail_driver = mdbox"), '# spam: ["imaps:'),
        (by_version("mail_home = HERE/no/%u", "mail_home = HERE/no/%{user}"), "# reports:"),
    ],
)
def test_a_store_that_cannot_be_read_gets_a_proposal(init, new_site, dovecot, proposed):
    output, settings = init(dovecot)
    assert not settings.training.sources
    assert "1. Say where your users put spam" in output
    assert proposed in new_site.config.read_text()


@pytest.mark.parametrize("inbox", ["HERE/home/USER/Inbox", "~/Inbox", "%{home}/Inbox"])
def test_an_inbox_apart_and_the_fs_layout(init, new_site, inbox):
    home = new_site.folder / "home/alice"
    for name, raw in (("Inbox", HAM), ("Maildir/Junk", SPAM)):
        Mailbox(home / name).deliver(raw)
    location = by_version(
        f"{OLD_MAILDIR}:LAYOUT=fs:INBOX={inbox}",
        f"{MAILDIR}; mailbox_list_layout = fs; mail_inbox_path = {inbox}",
    )
    output, settings = init(f"mail_home = HERE/home/USER; {location}".replace("USER", "%{user}"))
    assert settings.training.ham == (f"{home.parent}/*/Maildir", f"{home.parent}/*/Inbox")
    assert settings.training.spam == (f"{home.parent}/*/Maildir/Junk",)
    assert "Ham:      1 messages in 1 folder" in output


def filing_in(output):
    """The rule and the settings."""
    return re.findall(r"(?s)Save this[^\n]*:\n\n(.*?\n)\n", output)


def test_a_usual_host_is_given_what_the_manual_shows(init):
    rule, settings = filing_in(init()[0])
    assert rule == (ROOT / "config/junk.sieve").read_text()
    assert settings == (ROOT / f"config/dovecot-{VERSION}.conf").read_text()
    assert settings in (ROOT / "docs/postfix.md").read_text()


@pytest.mark.parametrize(
    ("prefix", "existing", "junk"),
    [("", None, "Ablage"), ("INBOX.", None, "INBOX.Ablage"), ("", "Indésirables", "Indésirables")],
)
def test_the_printed_settings_file_spam_where_users_see_it(init, dovecot, prefix, existing, junk):
    """The site's own Sieve script goes on working."""
    script = dovecot.folder / "sieve/own.sieve"
    script.write_text('if header :is "Subject" "unwanted" { discard; stop; }')
    own = by_version(
        f"plugin {{\nsieve_before = {script}\n}}",
        f"sieve_script own {{\ntype = before\npath = {script}\n}}",
    )
    own += f"\nnamespace inbox {{\nprefix = {prefix}\n}}"
    dovecot.file_spam("", "")
    dovecot.start(more=own)
    dovecot.fill("two", existing or "INBOX", [SPAM])
    dovecot.stop()
    host = (dovecot.folder / "conf").read_text().removeprefix(PREAMBLE)
    dovecot.file_spam(*filing_in(init(host.replace("!include", "#"))[0]))
    dovecot.start(more=own)
    for user in ("one", "two"):
        dovecot.deliver(user, b"X-Spam-Verdict: spam; model=1\nSubject: unwanted\n\n")
        dovecot.deliver(user, b"X-Spam-Verdict: spam; model=1\n" + SPAM)
        dovecot.deliver(user, b"X-Spam-Verdict: ham; model=1\n" + HAM)
    assert dovecot.subscribed("one") == {junk: 1}
    assert dovecot.subscribed("two") == {junk: 2 if existing else 1}


@pytest.mark.parametrize("name", by_version(["own", ""], ["own"]))
def test_the_printed_settings_add_no_second_namespace(init, name):
    host = f"namespace {name} {{; inbox = yes; }}"
    settings = filing_in(init(host)[0])[1]
    assert "subscribe" in settings
    assert filing_in(init(f"{host}; {settings}")[0])[1] == settings
    assert subprocess.check_output(["doveconf", "-n"], text=True).count("inbox = yes") == 1


def test_trash_sent_and_drafts_are_taken_from_dovecot(init, new_site):
    new_site.mailbox("alice").deliver(HAM, ".&AMcA9g-p Kutusu")
    folders = {"Çöp Kutusu": "Trash", "Gönderilmiş": "Sent", "Drafts": "Drafts"}
    boxes = "".join(f'mailbox "{n}" {{\nspecial_use = \\{use}\n}}\n' for n, use in folders.items())
    location = by_version(OLD_LOCATIONS[0], LOCATIONS[0])
    output, settings = init(f"{location}; namespace inbox {{; inbox = yes; {boxes}}}")
    assert settings.training.ignore_folders == ("Çöp Kutusu", "Gönderilmiş")
    assert "Ham:      0 messages in 1 folder" in output
