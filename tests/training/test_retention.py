"""Expiry and the cap. Counts are spam, ham, waiting and unused."""

import time

import pytest

from bench.maildirs import with_verdict
from spamd.demo.examples import example_mail
from tests.site import NEXT_SPAM
from tests.training.mail import letter

DAY = 86400


def configure(site, **training):
    folders = {"spam": ["vmail/*/*/Maildir/.Junk"], "ham": ["vmail/*/*/Maildir"]}
    site.configure(training=folders | {"min_samples": 2, "keep_newest": 0} | training)


def fill(site, numbers, folder, arrived=None, user="one"):
    start = time.time() - 99 * DAY if arrived is None else arrived
    return [site.mailbox(user).deliver(letter(n), folder, start + n) for n in numbers]


def stored(site, numbers):
    """Those that `forget` finds."""
    asked = (
        site.run("forget", "--dry-run", "--message-id", f"{n}@example.net", status=None)
        for n in numbers
    )
    return [n for n, done in zip(numbers, asked, strict=True) if not done.returncode]


def test_samples_expire_by_when_we_first_saw_them_and_a_quiet_site_keeps_the_newest(new_site):
    configure(new_site, keep_newest=3)
    fill(new_site, range(6), "")
    fill(new_site, range(10, 16), ".Junk")
    assert new_site.learn() == (6, 6, 0, 0)
    assert new_site.learn("--trust-clock", days=179) == (6, 6, 0, 0)
    assert new_site.learn("--trust-clock", days=181) == (3, 3, 0, 0)
    assert new_site.learn("--trust-clock", days=999) == (3, 3, 0, 0)
    assert stored(new_site, [2, 3]) == [3]


def test_what_has_expired_is_not_learnt_again_unless_a_user_reports_it(new_site):
    configure(new_site)
    paths = fill(new_site, range(5), "")
    new_site.learn()
    assert new_site.learn("--trust-clock", days=181) == (0, 2, 0, 0)
    new_site.mailbox("one").move(paths[0], ".Archive")
    new_site.mailbox("one").move(paths[1], ".Junk")
    assert new_site.learn(days=182) == (1, 2, 0, 0)


def test_the_cap_keeps_the_newest_and_room_for_the_smaller_class(new_site):
    configure(new_site, max_samples=10)
    fill(new_site, range(3), ".Junk")
    fill(new_site, range(10, 40), "")
    assert new_site.learn() == (3, 7, 0, 0)
    assert stored(new_site, [32, 33]) == [33]
    fill(new_site, range(40, 42), "")
    assert new_site.learn() == (3, 7, 0, 0)
    assert stored(new_site, [34, 35]) == [35]


def test_on_a_busy_site_mail_still_gets_through_the_grace_period(new_site):
    configure(new_site, max_samples=10)
    new_site.mailbox("one")
    new_site.learn()
    for day in range(5):
        fill(new_site, range(20 * day, 20 * day + 20), "", time.time() + day * DAY - 200)
        counts = new_site.learn(days=day + 0.1)
    assert counts == (0, 5, 5, 0)


def test_one_user_who_floods_a_folder_does_not_push_the_others_out(new_site):
    configure(new_site, max_samples=12)
    for number in range(5):
        fill(new_site, [number], "", user=f"user{number}")
    new_site.learn()
    fill(new_site, range(10, 60), "")
    assert new_site.learn() == (0, 12, 0, 0)
    assert stored(new_site, [0, 4]) == [0, 4]


@pytest.mark.parametrize("limit", [{"max_age_days": 10}, {"max_samples": 140}])
@pytest.mark.parametrize("reject", [0.99, None])
def test_spam_that_we_reject_and_so_never_see_again_is_not_forgotten(new_site, limit, reject):
    configure(new_site, keep_newest=50, **limit)
    new_site.configure(thresholds={"reject": reject})
    box = new_site.mailbox("one")
    for raw in example_mail("campaign", range(10, 20)):
        box.deliver(with_verdict(raw, 0.96), ".Junk", time.time() - DAY)
    for month in range(3):
        numbers = range(80 * month, 80 * month + 80)
        for kind, folder, probability in (("spam", ".Junk", 0.96), ("ham", "", 0.01)):
            for raw in example_mail(kind, numbers[:50] if month == 0 else numbers):
                box.deliver(
                    with_verdict(raw, probability), folder, time.time() + (30 * month - 0.5) * DAY
                )
        spam, ham, *_ = new_site.learn(days=30 * month + 3)
        assert spam + ham <= limit.get("max_samples", 170)
    assert (new_site.score(NEXT_SPAM)["probability"] > 0.99) == bool(reject)
    new_site.train(days=63)  # what is left of a mailing now has the weight of the copies that went
    assert "Nothing has changed" in new_site.run("train", days=63).stdout


def test_reading_an_mbox_again_brings_back_nothing_that_has_expired(new_site):
    configure(new_site, ham=["mbox"])
    (new_site.folder / "mbox").write_bytes(b"".join(b"From \n%s\n" % letter(n) for n in range(9)))
    new_site.learn()
    new_site.run("forget", "--message-id", "1@example.net")
    assert new_site.learn("--trust-clock", days=181) == (0, 2, 0, 0)
    configure(new_site, ham=["mbox"], report_networks=["192.0.2.1"])
    assert new_site.learn(days=182) == (0, 2, 0, 0)


def test_ham_that_its_user_has_deleted_is_not_kept_for_being_the_newest(new_site):
    configure(new_site, keep_newest=1000)
    paths = fill(new_site, range(4), "")
    new_site.learn()
    assert new_site.learn(days=30) == (0, 4, 0, 0)
    paths[3].unlink()
    assert new_site.learn("--trust-clock", days=179) == (0, 4, 0, 0)
    assert new_site.learn(days=181) == (0, 3, 0, 0)
    assert stored(new_site, [2, 3]) == [2]


@pytest.mark.parametrize("days", [365, -365, -20_000])
def test_one_run_with_a_wrong_clock_fails_and_costs_no_sample(new_site, days):
    configure(new_site)
    fill(new_site, range(5), "")
    new_site.learn()
    fill(new_site, range(10, 15), ".Junk", arrived=time.time() + (days - 1) * DAY)
    done = new_site.run("train", days=days, status=1)
    assert f"the clock: it has jumped {abs(days):,} days" in done.stderr
    assert "5 spam and 5 ham" in done.stdout
    assert "stale" in [problem["kind"] for problem in new_site.status(1)["problems"]]
    assert new_site.learn() == (5, 5, 0, 0)
    assert "stale" not in [problem["kind"] for problem in new_site.status(1)["problems"]]


def test_after_a_long_pause_the_clock_is_believed_within_a_week(new_site):
    configure(new_site)
    fill(new_site, range(5), "")
    new_site.learn()
    assert [new_site.learn(days=day, status=1) for day in (365, 371)] == [(0, 5, 0, 0)] * 2
    assert new_site.learn(days=372.1) == (0, 2, 0, 0)


def test_a_first_run_that_was_ahead_keeps_nothing_longer(new_site):
    configure(new_site)
    fill(new_site, range(5), "")
    new_site.learn(days=365)
    new_site.learn("--trust-clock")
    assert new_site.learn("--trust-clock", days=181) == (0, 2, 0, 0)
