import sqlite3
from contextlib import closing

import pytest

from bench.maildirs import Mailbox
from spamd.demo.examples import example_mail
from spamd.state.spool import spool_collected, spool_told
from tests.site import HAM, MISSED_SPAM, SPAM, snapshot
from tests.training.mail import forward, hop, letter

SECRET = MISSED_SPAM.replace(b"\n\n", b"\nCc: Private <private@example.com>\n\n", 1)
TARGETS = {
    "file": ["secret/0000"],
    "message id": ["--message-id", SECRET.partition(b"Message-ID: ")[2].split()[0].decode()],
    "source": ["--source", "vmail/*/second/"],
    "user": ["--user", "Second@example.org"],
    "bare user": ["--user", "second"],
    "address": ["--address", "<Private@example.com>"],
}


@pytest.fixture
def office(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.configure(training={"spam": ["vmail/*/*/Maildir"], "ham": ["vmail/*/*/Maildir"]})
    site.mailbox("first").deliver(SPAM, ".Junk")
    return site


def packed_outlines(site):
    with closing(sqlite3.connect(site.state / "samples.sqlite")) as database:
        return {packed for (packed,) in database.execute("SELECT outline FROM outlines")}


@pytest.mark.parametrize("target", TARGETS)
def test_nothing_is_left_and_nothing_comes_back(office, target):
    clean, others = office.train(), packed_outlines(office)
    path = office.mailbox("second").deliver(SECRET, ".Junk")
    office.write("secret", [SECRET])
    office.train()
    (packed,) = packed_outlines(office) - others
    assert packed[20:60] in (office.state / "samples.sqlite").read_bytes()
    office.serve()

    before = snapshot(office.state)
    assert "Would remove 1 sample." in office.run("forget", "--dry-run", *TARGETS[target]).stdout
    assert snapshot(office.state) == before
    assert "Removed 1 sample." in office.run("forget", *TARGETS[target]).stdout

    status = office.status()
    assert status["model"]["id"] == status["daemons"][0]["model"] == clean
    assert [line.split()[0] for line in office.run("rollback", "--list").stdout.splitlines()] == [
        clean
    ]
    stored = b"".join(
        p.read_bytes() for p in office.state.iterdir() if p.is_file() and p.name != "model"
    )
    assert packed[20:60] not in stored
    assert b"private@" not in stored
    assert b"second" not in stored or "user" not in target

    office.mailbox("second").move(path, ".Spam")
    assert "Nothing has changed" in office.run("train").stdout
    if target not in ("message id", "bare user"):
        office.run("forget", "--undo", *TARGETS[target])
        assert office.learn()[0] == 52


def test_an_address_is_forgotten_in_text_and_links_and_in_later_mail(office):
    box = office.mailbox("first")
    for number, text in enumerate(
        (b"Write to private@example.com.", b"http://a.test/?u=private%40example.com")
    ):
        box.deliver(letter(number) + text, ".Junk")
    box.deliver(letter(3, sender=b"not.private@example.com"), ".Junk")
    office.train()
    assert "Removed 2 samples." in office.run("forget", "--address", "private@example.com").stdout
    box.deliver(letter(4, sender=b"private+shop@example.com"), ".Junk")
    assert office.learn()[0] == 52


def test_a_user_goes_with_their_reports_and_what_others_have_stays(office):
    office.configure(training=office.settings["training"] | {"reports": ["vmail/*/spam/Maildir"]})
    login = hop(b"192.0.2.1", b"ESMTPSA", comment=b"Authenticated sender: second@example.org")
    for raw in (forward(SPAM, MISSED_SPAM), b"Subject: Fwd: inline\n\n"):
        office.mailbox("spam").deliver(login + raw)
    office.train()
    output = office.run("forget", "--user", "second@example.org").stdout
    assert "Removed 1 sample." in output
    assert "1 more stay" in output
    assert not any(
        b"second" in (office.state / n).read_bytes() for n in ("samples.sqlite", "status.json")
    )


def test_forgetting_does_not_undo_a_rollback(office):
    office.mailbox("second").deliver(letter(1), ".Junk")
    office.train()
    office.report(MISSED_SPAM)
    office.run("rollback")
    office.run("forget", "--user", "second")
    assert office.status(1)["model"]["spam_samples"] == 51
    assert "on hold" in office.run("train").stdout


def test_with_too_little_left_the_daemon_gives_up_its_model(site):
    site.serve()
    target = site.write("one", example_mail("ham", range(1)))
    assert "would then pass unscored" in site.run("forget", "--dry-run", target).stdout
    site.run("forget", target)
    assert "no-model" in site.send(SPAM).headers["X-Spam-Verdict"]
    assert not [path for path in site.state.rglob("*") if path.stat().st_size > 1 << 20]
    site.train("--ham", site.write("other", [HAM]))
    assert site.send(SPAM).headers["X-Spam-Verdict"].startswith("spam")


def test_the_next_run_finishes_a_forget_that_was_cut_short(site):
    clean = site.score(SPAM)["model"]
    site.report(MISSED_SPAM)
    (site.state / "model.new").mkdir()  # so that no model can be written
    site.run("forget", site.folder / "reported", status=1)
    (site.state / "model.new").rmdir()
    site.run("train")
    assert [path.name.partition("-")[2] for path in site.state.glob("models/*")] == [clean]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "name a message"),
        (["--source", ""], 2, "name a message"),
        (["--address", "example.com"], 2, "one mail address"),
        (["--message-id", "<none@example.com>"], 1, "no sample has"),
        (["absent"], 1, "No such file"),
        (["--undo", "--user", "nobody"], 1, "none of that is forgotten"),
    ],
)
def test_mistakes_change_nothing(site, arguments, status, cause):
    before = snapshot(site.state)
    assert cause in site.run("forget", *arguments, status=status).stderr
    assert snapshot(site.state) == before


def test_forgetting_while_a_model_is_refused_keeps_the_good_labels(site):
    site.report(MISSED_SPAM)
    site.run(
        "train",
        "--spam",
        site.write("ham", example_mail("ham", range(50))),
        "--ham",
        site.write("spam", example_mail("spam", range(50))),
        status=1,
    )
    site.run("forget", site.folder / "reported")
    assert [site.score(raw)["verdict"] for raw in (SPAM, HAM)] == ["spam", "ham"]
    assert "not published" in site.run("train", status=1).stderr


def test_a_kept_model_that_has_learnt_expired_mail_goes_too(site):
    old = site.report(MISSED_SPAM)
    site.configure(training={"keep_newest": 0})
    later = site.write("later", example_mail("spam", range(50, 100)))
    site.train("--trust-clock", "--spam", later, days=200)
    assert "Removed 0 samples" in site.run("forget", site.folder / "reported").stdout
    assert old not in site.run("rollback", "--list").stdout


@pytest.mark.parametrize("user", ["info@a.org", "info@b.org", "info"])
def test_namesakes_in_other_domains_are_other_users(new_site, user):
    homes = {
        "info@a.org": "vmail/a.org/info",
        "info@b.org": "vmail/b.org/info",
        "info": "home/info",
    }
    boxes = {name: Mailbox(new_site.folder / home / "Maildir") for name, home in homes.items()}
    new_site.configure(training={"spam": ["vmail/*/*/Maildir", "home/*/Maildir"]})
    for number, box in enumerate(boxes.values()):
        box.deliver(letter(number), ".Junk")
    new_site.run("train")
    assert "Removed 1 sample." in new_site.run("forget", "--user", user).stdout
    for number, box in enumerate(boxes.values()):
        box.deliver(letter(10 + number), ".Junk")
    assert new_site.learn() == (4, 0, 0, 0)


@pytest.mark.parametrize("target", ["file", "message id", "user", "address"])
def test_mail_that_waits_in_a_spool_goes_too(office, target):
    office.configure(training=office.settings["training"] | {"collect": True})
    office.write("secret", [SECRET])
    (office.state / "daemon").mkdir(exist_ok=True)
    spool_collected(office.state, SECRET, ["second@example.org"])
    spool_told(office.state, SECRET, "spam", "second@example.org")
    spool_told(office.state, letter(1), "spam", "first@example.org")
    assert "Removed 1 sample." in office.run("forget", *TARGETS[target]).stdout
    assert not list(office.state.glob("daemon/*/*"))
    assert office.learn() == (52, 50, 0, 0)
