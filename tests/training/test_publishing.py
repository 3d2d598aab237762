"""The check before publishing, the signal after it, and runs that are cut short."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from bench import corpus
from bench.maildirs import with_verdict
from spamd.demo.examples import example_mail
from tests.site import HAM, MISSED_SPAM, NEXT_SPAM, SPAM, snapshot
from tests.training.mail import letter


@pytest.fixture
def entries(corpora):
    return random.Random(1).sample(corpus.load(corpora / "spamassassin/index"), 1200)


def index(site, entries, flip=lambda entry: False):
    labelled = [corpus.Entry(entry.is_spam != flip(entry), entry.path) for entry in entries]
    return corpus.write_index(labelled, site.folder / "index")


def test_a_run_with_nothing_new_publishes_nothing(site):
    before = snapshot(site.state, "models")
    assert (
        "Nothing has changed"
        in site.run("train", "--ham", site.write("again", example_mail("ham", range(5)))).stdout
    )
    assert snapshot(site.state, "models") == before


def test_a_dry_run_shows_the_summary_and_changes_nothing(new_site):
    folders = [new_site.write(kind, example_mail(kind, range(50))) for kind in ("spam", "ham")]
    new_site.configure(training={"spam": [str(folders[0])], "ham": [str(folders[1])]})
    assert new_site.summary(new_site.run("train", "--dry-run"))["new"] == 100
    assert not new_site.state.exists()
    new_site.train()
    before = snapshot(new_site.state)
    (folders[0] / "more").write_bytes(MISSED_SPAM)
    done = new_site.run("train", "--dry-run")
    assert new_site.summary(done)["new"] == 1
    assert "would pass the check" in done.stdout
    assert snapshot(new_site.state) == before


def test_ham_given_as_spam_is_not_published_until_forced_or_put_right(new_site, entries):
    good = new_site.train("--index", index(new_site, entries[:400]))
    poison = index(new_site, [each for each in entries[400:] if not each.is_spam], lambda _: True)
    for arguments in (["--dry-run", "--index", poison], ["--index", poison], []):
        assert "held-out ham" in new_site.run("train", *arguments, status=1).stderr
    assert new_site.score(HAM)["model"] == good
    assert new_site.status(1)["last_run"]["result"] == "refused"

    shutil.copytree(new_site.state, new_site.folder / "refused")
    assert new_site.train("--force") != good
    assert "Nothing has changed" in new_site.run("train").stdout
    new_site.configure(state_dir="refused")
    assert new_site.train("--index", index(new_site, entries)) != good


def test_swapped_labels_are_not_published(new_site, entries):
    new_site.train("--index", index(new_site, entries[:300]))
    swapped = index(new_site, entries[:300], lambda _: True)
    assert "are now labelled as" in new_site.run("train", "--index", swapped, status=1).stderr


def test_a_first_model_that_has_learnt_nothing_is_not_published(new_site, entries):
    chance = random.Random(1)
    shuffled = index(new_site, entries[:400], lambda _: chance.random() < 0.5)
    assert "cannot tell" in new_site.run("train", "--index", shuffled, status=1).stderr


def test_a_new_kind_of_spam_that_lay_in_inboxes_is_honest_change(new_site, entries):
    campaign = [
        raw.replace(b"05 Jan", b"%02d Jan" % (n % 28 + 1))
        for n, raw in enumerate(example_mail("campaign", range(100)))
    ]
    for entry in entries[:600]:
        new_site.mailbox("one").deliver(entry.path.read_bytes(), ".Junk" if entry.is_spam else "")
    paths = [new_site.mailbox("one").deliver(with_verdict(raw, 0.1)) for raw in campaign]
    new_site.configure(training={"spam": ["vmail/*/*/Maildir"], "ham": ["vmail/*/*/Maildir"]})
    new_site.train()
    for path in paths[:85]:
        new_site.mailbox("one").move(path, ".Junk")
    new_site.train()
    assert new_site.score(example_mail("campaign", range(200, 201))[0])["verdict"] == "spam"


def test_the_daemon_is_signalled_and_a_stale_process_id_is_not(site):
    site.serve()
    assert (
        "has loaded model" in site.run("train", "--spam", site.write("new", [MISSED_SPAM])).stdout
    )
    assert site.send(NEXT_SPAM).headers["X-Spam-Verdict"].startswith("spam")
    site.stop()
    (left,) = site.state.glob("daemon/*.json")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        left.rename(left.with_name(f"{bystander.pid}-0.json"))
        assert "No daemon is running" in site.run("train", "--ham", site.folder / "new").stdout
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


def test_a_daemon_that_missed_its_signal_gets_one_from_the_next_run(site):
    site.serve()
    site.daemon.send_signal(signal.SIGSTOP)
    (announced,) = site.state.glob("daemon/*.json")
    announced.rename(announced.with_suffix(".hidden"))
    model = site.report(MISSED_SPAM)
    announced.with_suffix(".hidden").rename(announced)
    site.daemon.send_signal(signal.SIGCONT)
    assert f"has loaded model {model}" in site.run("train").stdout


def assert_whole(site):
    with closing(sqlite3.connect(site.state / "samples.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
    assert site.score(SPAM)["verdict"] == "spam"
    assert site.send(SPAM).headers["X-Spam-Verdict"].startswith("spam")


def test_kill_9_at_random_points(site, trained_state):
    for raw in example_mail("campaign", range(1500)):
        site.mailbox("one").deliver(raw, ".Junk")
    site.configure(training={"spam": ["vmail/*/*/Maildir/.Junk"]})
    old, start = site.score(SPAM)["model"], time.monotonic()
    new = site.train()
    seconds, chance, killed = time.monotonic() - start, random.Random(1), 0
    site.serve()
    for attempt in range(12):
        for entry in set(site.state.iterdir()) - {site.state / "daemon"}:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        shutil.copytree(trained_state, site.state, dirs_exist_ok=True)
        site.reload()
        with subprocess.Popen(site.command("train"), stdout=subprocess.DEVNULL) as run:
            time.sleep(seconds * (0.15 + 0.85 * (attempt + chance.random()) / 12))
            run.kill()
        killed += run.returncode == -signal.SIGKILL
        assert site.score(SPAM)["model"] in (old, new)
        assert_whole(site)
        assert site.learn() == (1550, 50, 0, 0)
        assert site.status()["daemons"][0]["model"] == site.score(SPAM)["model"] == new
    assert killed >= 4


@pytest.mark.parametrize("free_bytes", [0, 300 << 10, 3 << 20, 40 << 20])
def test_a_full_disk(site, small_disk, free_bytes):
    shutil.copytree(site.state, small_disk / "state")
    site.state = small_disk / "state"
    site.configure(state_dir=str(site.state), training={"spam": ["vmail/*/*/Maildir/.Junk"]})
    for number in range(1500):
        site.mailbox("one").deliver(letter(number) + MISSED_SPAM, ".Junk")
    old = site.score(SPAM)["model"]
    site.serve()
    with (small_disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(small_disk).free - free_bytes)

    errors = site.run("train", status=1).stderr
    assert "No space left" in errors or "disk is full" in errors
    assert str(site.state) in errors
    assert site.score(SPAM)["model"] == old
    assert "Probability" in site.run("explain", "-", given=SPAM).stdout
    (small_disk / "filler").unlink()
    assert_whole(site)
    assert site.learn() == (1550, 50, 0, 0)
    assert site.status()["daemons"][0]["model"] != old
    site.stop()
