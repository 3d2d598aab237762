import filecmp
import gzip
import mailbox
import os
import pty
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
import zstandard

from spamd.demo.examples import example_mail
from spamd.mailboxes.index import read_index
from tests.site import HAM, MISSED_SPAM, SPAM

SPAMS, HAMS = example_mail("spam", range(50)), example_mail("ham", range(50))


def marked(raw):
    """As another filter and a delivery agent leave it."""
    added = (
        b"Return-Path: <a@example.net>\nReceived: by mx\nX-Spam-Flag: YES\nX-Spam-Level: ****\n"
        b"X-Spam-Status: Yes,\n\tscore=9\nX-Rspamd-Score: 9\nX-Spamd-Bar: +++\nX-Bogosity: Spam\n"
    )
    return (added + raw).replace(b"\nSubject: ", b"\nSubject: *****SPAM***** ", 1)


def test_too_few_samples_are_kept_and_the_lack_is_named(new_site):
    spam, ham = new_site.write("spam", SPAMS[:20]), new_site.write("ham", HAMS)
    assert "needs 30 more spam." in new_site.run("train", "--spam", spam, "--ham", ham).stdout
    assert "no model" in new_site.run("score", spam, status=1).stderr
    assert new_site.train("--spam", new_site.write("more", SPAMS[20:]))


@pytest.mark.parametrize("classifier", ["weighted", "naive-bayes"])
def test_same_samples_give_the_same_model_in_any_order_form_or_batches(new_site, classifier):
    site = new_site
    site.configure(training={"classifier": classifier})
    site.learn_examples()
    site.state.rename(site.folder / "first")

    box, maildir = mailbox.mbox(site.folder / "mbox"), mailbox.Maildir(site.folder / "Maildir")
    for raw in reversed(SPAMS):
        box.add(marked(raw))
    box.close()
    for raw in HAMS[10:]:
        maildir.add(raw)
    site.write("loose", [raw.replace(b"\n", b"\r\n") for raw in HAMS[:20]])
    (site.folder / "index").write_text("".join(f"ham loose/{n:04}\n" for n in range(20)))
    site.run("train", "--ham", site.folder / "Maildir")
    site.train("--index", site.folder / "index", "--spam", site.folder / "mbox")
    assert filecmp.cmp(site.state / "model", site.folder / "first/model", shallow=False)


def test_corpus_spam_with_another_filters_marks_gives_the_same_model(new_site, corpora):
    index = corpora / "spamassassin/index"
    clean = new_site.train("--index", index)
    shutil.rmtree(new_site.state)
    entries = list(read_index(str(index)))
    spam = new_site.write(
        "spam", [marked(Path(p).read_bytes()) for is_spam, p in entries if is_spam]
    )
    ham = [path for is_spam, path in entries if not is_spam]
    assert new_site.train("--spam", spam, "--ham", *ham) == clean


def test_a_sites_own_marks_can_be_ignored_after_they_were_learnt(new_site):
    site = new_site
    ignoring = {"ignore_headers": ["x-old-*"], "ignore_subject_tags": ["[Werbung]"]}
    site.configure(training=ignoring)
    clean = site.learn_examples()
    shutil.rmtree(site.state)
    site.configure(training={})
    spam = [
        b"X-Old-Filter: yes\n" + raw.replace(b"Subject:", b"Subject: [Werbung]") for raw in SPAMS
    ]
    site.train("--spam", site.write("spam", spam), "--ham", site.folder / "ham")
    site.configure(training=ignoring)
    assert site.train() == clean
    site.train(
        "--spam", site.write("one", [MISSED_SPAM.replace(b"Subject:", b"Subject: [Werbung]")])
    )
    done = site.run("train", "--ham", site.write("one", [MISSED_SPAM]))
    assert site.summary(done)["relabelled"] == 1


def test_twice_counts_once_and_the_other_label_replaces(site):
    first = site.report(MISSED_SPAM)
    assert site.score(MISSED_SPAM)["verdict"] == "spam"
    assert site.report(marked(MISSED_SPAM)) == first
    done = site.run("train", "--ham", site.folder / "reported")
    assert site.summary(done)["relabelled"] == 1
    assert "50 spam and 51 ham" in done.stdout
    assert site.score(MISSED_SPAM)["probability"] < 0.1
    assert site.report(MISSED_SPAM) == first


def test_configured_folders_follow_moves_but_not_over_the_sysadmins_word(site):
    site.configure(training={"spam": ["*/.Junk"], "ham": ["*/Inbox", "absent"]})
    junk, inbox = site.write("user/.Junk", []), site.write("user/Inbox", [MISSED_SPAM])
    done = site.run("train")
    assert "50 spam and 51 ham" in done.stdout
    assert "absent: matches no folder" in done.stderr
    (inbox / "0000").rename(junk / "0000")
    assert "51 spam and 50 ham" in site.run("train").stdout
    site.train("--ham", junk / "0000")
    assert "50 spam and 51 ham" in site.run("train").stdout


def test_spam_folder_inside_the_ham_folder_stays_spam(new_site):
    junk, mail = new_site.write("mail/Junk", SPAMS), new_site.write("mail", HAMS)
    assert "50 spam and 50 ham" in new_site.run("train", "--spam", junk, "--ham", mail).stdout


def test_bad_file_in_a_folder_is_named_and_the_rest_learnt(site):
    done = site.run("train", "--spam", site.write("mixed", [b"\x89PNG", MISSED_SPAM]))
    assert "mixed/0000: skipped: not mail" in done.stderr
    assert site.summary(done) == {"new": 1, "relabelled": 0, "known": 0, "skipped": 1}


def test_named_mail_that_cannot_be_read_fails_the_run_but_the_rest_is_learnt(site):
    folder = site.write("mixed", [gzip.compress(SPAM)[:-9], MISSED_SPAM])
    done = site.run("train", "--spam", *folder.iterdir(), status=1)
    assert "0000: compressed" in done.stderr
    assert "51 spam" in done.stdout


def test_a_fifo_in_place_of_a_configured_folder_does_not_hang_the_run(site):
    site.configure(training={"spam": ["*/.Junk"]})
    os.mkfifo(site.write("user", []) / ".Junk")
    assert "not a regular file" in site.run("train").stderr


def test_a_copy_that_decodes_differently_cannot_replace_a_sample(site):
    site.report(MISSED_SPAM)
    garbled = b"Content-Transfer-Encoding: base64\n" + MISSED_SPAM
    assert site.summary(site.run("train", "--ham", site.write("copy", [garbled])))["new"] == 1


def test_missing_path_fails_and_changes_nothing(site):
    good = site.write("good", [MISSED_SPAM])
    assert "typo: No such file" in site.run("train", "--spam", good, "typo", status=1).stderr
    assert "50 spam and 50 ham" in site.run("train").stdout


def test_samples_are_private_and_hold_no_attachments(new_site):
    raw = (
        b"Content-Type: multipart/mixed; boundary=b\n\n"
        b"--b\nContent-Type: text/html\n\n<b>kept</b>\n"
        b"--b\nContent-Type: application/pdf\n\nattached content\n--b--\n"
    )
    new_site.run("train", "--ham", "-", given=raw)
    path = new_site.state / "samples.sqlite"
    assert [stat.S_IMODE(p.stat().st_mode) for p in (new_site.state, path)] == [0o700, 0o600]
    with closing(sqlite3.connect(path)) as database:
        ((packed,),) = database.execute("SELECT outline FROM outlines")
    assert b"<b>kept</b>" in zstandard.decompress(packed)
    assert b"attached content" not in zstandard.decompress(packed)


def test_store_that_cannot_be_read_is_left_alone_and_so_is_the_model(site):
    path = site.state / "samples.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "has format 99" in site.run("train", status=1).stderr
    path.write_bytes(b"junk" * 100)
    assert "not a database" in site.run("train", status=1).stderr
    assert path.read_bytes() == b"junk" * 100
    assert site.score(SPAM)["verdict"] == "spam"


def test_damaged_model_is_rebuilt_from_the_samples(site):
    before = site.score(HAM)
    (site.state / "model").write_bytes(b"")
    site.train()
    assert site.score(HAM) == before


def test_runs_at_the_same_time_lose_no_sample(site):
    folders = [site.write(str(n), example_mail("campaign", range(n, n + 1))) for n in range(3)]
    runs = [subprocess.Popen(site.command("train", "--spam", folder)) for folder in folders]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert "53 spam" in site.run("train").stdout


@pytest.mark.parametrize(
    ("command", "title"), [(["train", "--ham"], b"Fitting"), (["score"], b"Scoring")]
)
def test_progress_bar_only_on_a_terminal(site, command, title):
    arguments = [*command, site.write("more", [HAM])]
    assert site.run(*command, site.write("other", [MISSED_SPAM])).stderr == ""
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        site.command(*arguments), stdout=subprocess.DEVNULL, stderr=terminal, env=environment
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert title in shown
    assert b"100%" in shown
