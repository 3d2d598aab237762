"""What users do in real Dovecot, through an IMAP client, and what the site learns from it."""

import random
import re

import pytest

from spamd.demo.examples import example_mail
from tests.site import HAM, MISSED_SPAM, wait_for

SPAM, OTHER_SPAM = (
    re.sub(rb"From: .*", b"From: <prize@new%d.example>" % number, raw)
    for number, raw in enumerate(example_mail("spam", range(100, 102)))
)
MAILDIRS = "vmail/*/*/Maildir"
USERS = "one two three four five six seven".split()
WAYS = pytest.mark.parametrize("way", ["maildir", "imap"])
_NEWS = """\
The board has met about the new bicycle shed.
Our autumn walk follows the river to the old mill.
Thanks to all who helped at the summer fair.
The choir rehearses on Thursdays from now on.
Please return the library books before the holidays.
We welcome three new members this month.
The accounts for last year are ready to read.
Photos of the picnic are on the notice board.""".splitlines()
_PHISH = (
    "Your mailbox is almost full, and will be closed tonight.\n"
    "Confirm your password at http://verify.invalid/login/{} to keep your account.\n"
)


def message(sender, subject, text, number, host="mail.club.example", to="one"):
    return (
        f"Received: from {host} ({host} [192.0.2.1]) by mx with ESMTP id {number}\n"
        f"From: {sender}\nTo: {to}@example.org\nSubject: {subject}\n"
        f"Date: Mon, {number % 28 + 1} Dec 2026 10:00:00 +0000\n"
        f"Message-ID: <{number}.{to}@club.example>\n\n{text}"
    ).encode()


def issue(number, **options):
    news = "\n".join(random.Random(number).sample(_NEWS, 3))
    footer = "You get this letter as a member of the club. To leave, write to the secretary."
    subject = f"Club news: {_NEWS[number % 8]}"
    return message("Club <news@club.example>", subject, f"{news}\n\n{footer}\n", number, **options)


def phish(to, sender="Help Desk <desk@verify.invalid>", subject="Your mailbox is full", **options):
    return message(sender, subject, _PHISH.format(to), 77, to=to, **options)


class Office:
    """Mail gets the daemon's verdict, and then goes through Dovecot's LMTP and our Sieve rule."""

    def __init__(self, site, dovecot):
        self.site, self.dovecot = site, dovecot

    def open(self, way="maildir", users=USERS[:2], **training):
        self.dovecot.fill("one", "INBOX", example_mail("ham", range(60)))
        self.dovecot.fill("one", "Junk", example_mail("spam", range(60)))
        sources = {"spam": [f"{MAILDIRS}/.Junk"], "ham": [MAILDIRS]}
        if way == "imap":
            accounts = [self.dovecot.url(user) for user in users]
            sources = {"spam": accounts, "ham": accounts, "imap": self.dovecot.imap_settings()}
        self.site.configure(training=sources | training)
        self.site.train()
        self.site.serve()

    def has_known_the_club(self):
        for user in USERS[:4]:
            self.dovecot.fill(user, "INBOX", [issue(number) for number in range(5)])
            with self.dovecot.login(user) as client:
                client.select_folder("INBOX")
                client.add_flags(client.search(), "\\Seen")

    def is_flagged(self, raw):
        return self.site.send(raw).headers["X-Spam-Verdict"].startswith("spam")

    def deliver(self, user, raw, more=b""):
        headers = "".join(
            f"{name}: {value}\n" for name, value in self.site.send(raw).headers.items()
        )
        self.dovecot.deliver(user, more + headers.encode() + raw)

    def move(self, user, raw, origin, target):
        with self.dovecot.login(user) as client:
            if not client.folder_exists(target):
                client.create_folder(target)
            client.move(self._find(client, origin, raw), target)

    def flag(self, user, raw, flag, folder="INBOX", remove=False):
        with self.dovecot.login(user) as client:
            change = client.remove_flags if remove else client.add_flags
            change(self._find(client, folder, raw), flag)

    @staticmethod
    def _find(client, folder, raw):
        client.select_folder(folder)
        found = client.search(["HEADER", "Message-ID", re.search(rb"Message-ID: <(.*)>", raw)[1]])
        assert found
        return found


@pytest.fixture
def office(new_site, dovecot):
    dovecot.start()
    return Office(new_site, dovecot)


@pytest.mark.parametrize("is_one_mailing", [True, False])
def test_one_report_flags_a_wave_that_six_others_never_open(office, is_one_mailing):
    def copy(user):
        return phish(user, subject="Your mailbox is full" + ("" if is_one_mailing else f", {user}"))

    office.open()
    assert not office.is_flagged(copy("eight"))
    for user in USERS:
        office.deliver(user, copy(user))
    office.site.train()
    office.move("one", copy("one"), "INBOX", "Junk")
    for days in (0, 4, 34):
        assert office.site.learn(days=days)[:2] == (61, 60)
        assert office.is_flagged(copy("eight"))
    assert not office.is_flagged(HAM)


def test_twelve_reports_count_though_a_colleague_reads_and_leaves_that_spam(office):
    office.open()
    for number, example in enumerate(example_mail("campaign", range(12))):
        raw = re.sub(rb"From: .*", b"From: <desk@sender%d.example>" % number, example)
        for user in ("one", "two"):
            office.deliver(user, raw)
        office.flag("two", raw, "\\Seen")
        office.move("one", raw, "INBOX", "Junk")
    assert office.site.learn(days=4) == (72, 60, 0, 0)
    stock = office.site.status(None)["stock"]
    assert (stock["set_aside"], stock["at_odds"]) == ([], [])


@WAYS
@pytest.mark.parametrize("trash", ["Çöp Kutusu", "Odstraněná pošta"])
def test_deleting_junk_into_an_unknown_trash_makes_no_ham(office, way, trash):
    office.open(way)
    for raw in (SPAM, MISSED_SPAM):
        office.deliver("two", raw)
    office.move("two", MISSED_SPAM, "INBOX", "Junk")
    office.site.train()
    for raw in (SPAM, MISSED_SPAM):
        office.move("two", raw, "Junk", trash)
    office.move("one", example_mail("spam", range(1))[0], "Junk", trash)
    assert office.site.learn(days=4)[:2] == (61, 60)


def test_nothing_is_learnt_from_a_folder_that_the_setting_names(office):
    office.dovecot.fill("two", "Çöp Kutusu", [HAM])
    office.open(ignore_folders=["çöp kutusu"])
    assert office.site.learn(days=4) == (60, 60, 0, 0)


@WAYS
@pytest.mark.parametrize("keyword", ["$Junk", "Junk"])
def test_a_junk_keyword_is_a_report_until_it_is_taken_off(office, way, keyword):
    office.open(way)
    office.deliver("two", phish("two"))
    office.flag("two", phish("two"), "$Label1")  # so that ours is not the first letter
    office.site.train()
    office.flag("two", phish("two"), keyword)
    for days in (0, 4):
        assert office.site.learn(days=days) == (61, 60, 0, 0)
        assert office.is_flagged(phish("three"))
    office.flag("two", phish("two"), keyword, remove=True)
    assert office.site.learn(days=4)[0] == 60


@WAYS
def test_a_not_junk_keyword_is_a_rescue(office, way):
    office.open(way)
    office.deliver("two", SPAM)
    office.site.train()
    office.flag("two", SPAM, "$NotJunk", "Junk")
    assert office.site.learn() == (60, 61, 0, 0)


def test_another_filters_verdict_is_no_report(office):
    rule = 'require "fileinto"; if exists "X-Spam" { fileinto "Junk"; }'
    office.dovecot.stop()
    office.dovecot.file_spam(rule, (office.dovecot.folder / "99-spamd.conf").read_text())
    office.dovecot.start()
    office.has_known_the_club()
    office.open()
    before = office.site.score(issue(7))["probability"]
    office.deliver("two", issue(6), b"X-Spam: Yes\n")
    office.deliver("two", MISSED_SPAM, b"X-Spam: Yes\n")
    assert office.site.learn() == (60, 65, 1, 1)
    assert office.site.score(issue(7))["probability"] == before
    assert office.site.learn(days=4) == (61, 65, 0, 1)
    assert not office.is_flagged(issue(7))


@WAYS
def test_a_rescue_counts_though_no_run_saw_the_message_in_junk(office, way):
    office.open(way)
    office.deliver("two", SPAM)
    office.move("two", SPAM, "Junk", "INBOX")
    assert office.site.learn() == (60, 61, 0, 0)
    assert not office.is_flagged(SPAM)


def test_the_watcher_sees_a_rescue_under_a_rule_with_no_keyword_and_none_without_a_rule(office):
    office.open()
    watcher = office.site.watch()
    office.dovecot.fill("two", "Junk", [b"X-Spam-Verdict: spam; model=0\n" + SPAM])
    office.dovecot.fill("two", "INBOX", [b"X-Spam-Verdict: spam; model=0\n" + OTHER_SPAM])
    office.site.await_events(122)
    office.move("two", SPAM, "Junk", "INBOX")
    wait_for(lambda: not office.is_flagged(SPAM), watcher.log)
    watcher.stop()
    assert office.site.learn(days=4) == (60, 61, 0, 1)


def test_one_user_who_junks_a_newsletter_does_not_take_it_from_the_others(office):
    office.has_known_the_club()
    office.open()
    scores = []
    for number in (5, 6, 7):
        for user in USERS[:4]:
            office.deliver(user, issue(number, to=user))
        office.move("one", issue(number, to="one"), "INBOX", "Junk")
        output = office.site.run("train").stdout
        scores += [office.site.score(issue(n, to="two"))["probability"] for n in (number, 8)]
    assert max(scores) < 0.1
    line = "Set aside: 3 corrections by one@example.org: it is a newsletter that colleagues read"
    assert line in output
    assert line in office.site.run("status").stdout
    assert office.site.learn(days=4) == (60, 74, 0, 3)
    assert "3 unused: it is a newsletter" in office.site.run("status", status=None).stdout


@pytest.mark.parametrize("forgery", ["from elsewhere", "from its own server", "with its footer"])
def test_a_forged_from_is_reported_without_harm_to_the_real_sender(office, forgery):
    def copy(user):
        host = "mail.club.example" if forgery == "from its own server" else "vps.hosting.example"
        footer = issue(0).rpartition(b"\n\n")[2] if forgery == "with its footer" else b""
        return phish(user, "Club <news@club.example>", host=host) + footer

    office.has_known_the_club()
    office.open()
    for user in USERS[:4]:
        office.deliver(user, copy(user))
        office.flag(user, copy(user), "\\Seen")
    office.move("one", copy("one"), "INBOX", "Junk")
    for days in (0, 4):
        office.site.train(days=days)
        assert (office.is_flagged(copy("five")), office.is_flagged(issue(9))) == (True, False)


@WAYS
def test_the_watcher_puts_a_move_and_a_keyword_into_effect(office, way):
    office.open(way)
    office.deliver("two", phish("two"))
    office.deliver("two", MISSED_SPAM)
    fitted = (office.site.state / "model").stat().st_ino
    office.site.learn()
    watcher = office.site.watch()
    office.move("two", phish("two"), "INBOX", "Junk")
    office.flag("two", MISSED_SPAM, "$Junk")
    wait_for(lambda: all(map(office.is_flagged, (phish("three"), MISSED_SPAM))), watcher.log, 90)
    assert not office.is_flagged(HAM)
    assert (office.site.state / "model").stat().st_ino == fitted
