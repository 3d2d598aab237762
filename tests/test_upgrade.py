"""A site that the released version has built, taken over by this one."""

import subprocess
import time

import pytest

from bench.maildirs import with_verdict
from bench.trainers import RELEASE, install_release
from spamd.config.load import load_settings
from spamd.demo.examples import example_mail
from spamd.state.models import load_model
from spamd.training.labels.updating import read_labelled
from tests.site import HAM, MISSED_SPAM, NEXT_SPAM, ROOT, SPAM, Site
from tests.training.mail import forward, hop, letter

DAY = 86400
_RELEASED_LABELS = """
import sys
from pathlib import Path
from spamd.config.load import load_settings
from spamd.training.labels.derivation import derive_labels
from spamd.training.store.session import open_store
settings = load_settings(Path(sys.argv[1]))
with open_store(settings.state_dir, print, dry_run=True) as store:
    for each in derive_labels(store, settings.training):
        label = ("spam" if each.seen.is_spam else "ham") if each.weight else "none"
        print(each.seen.sample.hex(), label, store.samples.packed(each.seen.sample).hex())
"""


@pytest.fixture(scope="session")
def released_python(tmp_path_factory):
    if subprocess.run(["git", "-C", ROOT, "cat-file", "-e", RELEASE], check=False).returncode:
        pytest.skip("the repository's history is not here")
    return install_release(tmp_path_factory.mktemp("release"))


class ReleasedSite(Site):
    def __init__(self, folder, python):
        self.python = python
        super().__init__(folder)

    def command(self, name, *arguments, days=0):
        if not self.python:
            return super().command(name, *arguments, days=days)
        return [self.python, "-I", "-m", "spamd", name, "-c", self.config, *arguments]

    def upgrade(self):
        self.stop()
        self.python = None


@pytest.fixture
def old(folder, released_python):
    """It has mail of every origin, something forgotten of every kind, and a TELL that waits."""
    site = ReleasedSite(folder, released_python)
    site.listen("milter", "spamc")
    maildirs = "vmail/*/*/Maildir"
    sources = {
        "spam": [f"{maildirs}/.Junk"],
        "ham": [maildirs],
        "reports": ["vmail/*/spam/Maildir"],
    }
    site.configure(training=sources | {"collect": True}, spamc={"tell": True})
    one, week_ago = site.mailbox("one"), time.time() - 7 * DAY
    for kind, name in (("ham", ""), ("spam", ".Junk")):
        for raw in example_mail(kind, range(60)):
            one.deliver(raw, name, week_ago)
    missed = one.deliver(with_verdict(MISSED_SPAM, 0.2), "", week_ago)
    flagged = one.deliver(with_verdict(letter(1), 0.99), ".Junk", week_ago)
    site.mailbox("two").deliver(letter(2), ".Junk")
    site.mailbox("three").deliver(letter(3), ".Junk")
    one.deliver(letter(4, sender=b"private@example.com"), ".Junk")
    one.deliver(letter(5), ".Junk")
    site.mailbox("spam")
    site.train("--ham", site.write("given", [letter(6)]))
    one.move(missed, ".Junk")
    one.move(flagged, "")
    one.deliver(with_verdict(letter(7), 0.01))
    login = hop(b"192.0.2.1", b"ESMTPSA", comment=b"Authenticated sender: one@example.org")
    site.mailbox("spam").deliver(login + forward(letter(8)))
    site.serve()
    site.send(HAM)
    tell(site, letter(9))
    site.train()
    site.run("forget", "--user", "two@example.org", "--address", "private@example.com")
    site.run("forget", "--source", site.mailbox("three").root, "--message-id", "5@example.net")
    tell(site, letter(10))
    yield site
    site.stop()


def tell(site, raw):
    request = (
        b"TELL SPAMC/1.5\r\nMessage-class: spam\r\nSet: local\r\nUser: one@example.org\r\n\r\n"
    )
    assert b"DidSet" in site.ask(request + raw)


def released_samples(site):
    command = [site.python, "-I", "-c", _RELEASED_LABELS, site.config]
    lines = subprocess.check_output(command, text=True).splitlines()
    return {sample: (label, packed) for sample, label, packed in map(str.split, lines)}


def samples(site):
    with read_labelled(load_settings(site.config)) as store:
        return {
            each.sample.hex(): (
                ("spam" if each.is_spam else "ham") if each.weight else "none",
                store.samples.packed(each.sample).hex(),
            )
            for each in store.labels.all()
        }


def test_the_model_and_every_sample_label_and_forgotten_entry_are_kept(old):
    before, scores = released_samples(old), [old.score(raw) for raw in (HAM, SPAM, NEXT_SPAM)]
    assert len(before) == 127
    old.upgrade()
    stored = (old.state / "samples.sqlite").read_bytes()
    assert samples(old) == before
    assert "one@example.org moved it to Junk" in old.run("explain", "-", given=MISSED_SPAM).stdout
    assert (old.state / "samples.sqlite").read_bytes() == stored  # reading migrates a copy
    old.serve()
    for raw, score in zip((HAM, SPAM, NEXT_SPAM), scores, strict=True):  # all but links still count
        assert old.score(raw)["model"] == score["model"]
        assert old.score(raw)["log_odds"] == pytest.approx(score["log_odds"], abs=0.5)
    assert old.send(SPAM).headers["X-Spam-Verdict"] == f"spam; model={scores[1]['model']}"
    assert old.check("configuration", "model", "sources", "listeners")["failed"] == ""

    old.mailbox("two").deliver(letter(12), ".Junk")
    old.mailbox("three").deliver(letter(13), ".Junk")
    old.mailbox("one").deliver(letter(14, sender=b"private@example.com"), ".Junk")
    old.mailbox("one").deliver(letter(5), ".Spam")
    old.train()
    after = samples(old)
    assert {sample: after[sample] for sample in before} == before
    assert [after[sample][0] for sample in after.keys() - before.keys()] == ["spam"]  # the TELL
    assert old.status()["ok"]
    assert scores[0]["model"] in old.run("rollback").stdout


def test_the_watcher_rebuilds_the_model_while_mail_is_scored(old):
    released = old.score(SPAM)["model"]
    old.upgrade()
    old.serve()
    old.watch()
    deadline, verdict = time.monotonic() + 60, released
    while released in verdict:
        assert time.monotonic() < deadline
        verdict = old.send(SPAM).headers["X-Spam-Verdict"]
        assert verdict.startswith("spam; model=")
    assert load_model(str(old.state)).summary.scale


def test_a_subject_that_the_release_could_not_decode_makes_no_new_message(old):
    kept, forgotten = (
        letter(n).replace(b"Subject: ", b"Subject: =?x-unknown?q?Gewinn?=") for n in (20, 21)
    )
    given = old.write("encoded", [kept, forgotten])
    old.train("--spam", given)
    old.run("forget", "--message-id", "21@example.net")
    before = released_samples(old)
    old.upgrade()
    old.mailbox("one").deliver(kept, ".Junk")
    old.mailbox("one").deliver(forgotten, ".Junk")
    old.train()
    assert samples(old).keys() == before.keys()


def test_followers_take_the_model_that_the_release_has_shared(folder, released_python, store):
    trainer = ReleasedSite(folder, released_python)
    store.stop()
    store.start("--tls-auth-clients", "no")
    as_released = {
        k: v for k, v in store.settings("publish").items() if k not in ("cert_file", "key_file")
    }
    trainer.configure(sharing=as_released)
    model = trainer.learn_examples()
    (folder / "follower").mkdir()
    follower = Site(folder / "follower")
    follower.configure(sharing=store.settings("follow"))
    try:
        follower.serve()
        follower.await_log(f"reloaded: model={model}")
    finally:
        follower.stop()
