"""XOAUTH2, with tokens that real Dovecot verifies."""

import pytest

from tests.dovecot.instance import token_for
from tests.site import HAM


def configure(site, dovecot, url=None, **imap):
    settings = {"ca_file": str(dovecot.certificate), **imap}
    site.configure(training={"ham": [url or dovecot.url("one")], "imap": settings})


@pytest.mark.parametrize(
    "way",
    [
        {"token_file": "my tokens/{user} at {host}"},
        {"token_command": "cat 'HERE/my tokens/{user} at {host}'"},
    ],
)
def test_a_token_opens_the_account_and_is_never_shown(new_site, dovecot, folder, way):
    dovecot.start_with_tokens()
    dovecot.fill("one", "INBOX", [HAM])
    configure(new_site, dovecot, **{k: v.replace("HERE", str(folder)) for k, v in way.items()})
    (folder / "my tokens").mkdir()
    for token, status in ((token_for("one"), 0), (token_for("one", -300), 1)):
        (folder / "my tokens/one@example.org at 127.0.0.1").write_text(f"{token}\n")
        done = new_site.run("train", status=status)
        assert "0 spam and 1 ham" in done.stdout
        assert ("the server refuses the token" in done.stderr) == bool(status)
        shown = done.stdout + done.stderr + str(new_site.check("sources"))
        assert token not in shown + str(new_site.status(None))
    assert "method=XOAUTH2" in dovecot.log()


def test_a_login_reaches_the_command_as_one_word_that_no_shell_has_seen(new_site, dovecot, folder):
    login = "a b';$(id){host}"
    url = f"imaps://{login.replace(' ', '%20')}@127.0.0.1:{dovecot.port}"
    configure(new_site, dovecot, url, token_command=f"touch {folder}/{{user}}")
    assert "touch: must print one line, the token" in new_site.run("train", status=1).stderr
    assert (folder / login).exists()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo SECRET; echo SECRET >&2; exit 3", "exited with 3"),
        ("echo SECRET; echo more", "must print one line"),
        ("echo SECRET; exec sleep 30", "gave no token in 2 seconds"),
        ("echo SECRET", "the server takes no token"),
        (None, "cannot run"),
    ],
)
def test_a_failure_is_named_without_the_token(new_site, dovecot, folder, script, cause):
    dovecot.start()
    if script:
        (folder / "fetch").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "fetch").chmod(0o755)
    configure(new_site, dovecot, token_command=f"{folder}/fetch", timeout=2)
    done = new_site.run("train", status=1)
    assert cause in done.stderr
    assert "SECRET" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("imap", "fault"),
    [
        ({"password_file": "a", "token_command": "b"}, "exclude each other"),
        ({"token_command": "fetch 'open"}, "must be a program with its arguments"),
        ({"token_command": " "}, "must be a program with its arguments"),
    ],
)
def test_settings_that_cannot_work(new_site, imap, fault):
    new_site.configure(training={"imap": imap})
    assert fault in new_site.run("check", "configuration", status=2).stderr


def test_a_token_file_that_anybody_may_read_is_named(site, folder):
    site.configure(training={"imap": {"token_file": "{user}.token"}})
    (folder / "one.token").touch()
    (folder / "one.token").chmod(0o644)
    assert f"anybody may read {folder}/one.token" in site.check("permissions")["failed"]
