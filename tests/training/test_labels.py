"""Which label mail gets from where users put it. Counts are spam, ham, waiting and unused."""

import shutil
import time

import pytest

from bench.maildirs import with_verdict
from spamd.training.store.session import read_store
from tests.training.mail import hop, letter, report_safe

DAY = 86400


def flagged(number):
    return with_verdict(letter(number), 0.99)


def passed(number, **headers):
    return with_verdict(letter(number, **headers), 0.01)


def weights(site):
    with read_store(str(site.state)) as store:
        totals = {}
        for each in store.labels.all():
            key = each.user.partition("@")[0], "spam" if each.is_spam else "ham"
            totals[key] = totals.get(key, 0) + each.weight
    return totals


def test_the_first_run_takes_the_folders_at_once_but_no_flagged_mail_for_ham(new_site):
    new_site.configure(training={"spam": ["vmail/*/*/Maildir/.Junk"], "ham": ["vmail/*/*/Maildir"]})
    box = new_site.mailbox("one")
    for raw in (letter(1), passed(2), flagged(3), b"X-Spam-Flag: YES\n" + letter(4)):
        box.deliver(raw)
    for raw in (letter(5), flagged(6)):
        box.deliver(raw, ".Junk")
    assert new_site.learn() == (2, 2, 0, 2)


def test_inbox_mail_and_our_own_verdict_wait_and_a_correction_does_not(office):
    box = office.mailbox("one")
    box.deliver(passed(1))
    box.deliver(flagged(2), ".Junk")
    box.move(box.deliver(passed(3)), ".Junk")
    assert office.learn() == (1, 0, 2, 0)
    assert office.learn(days=2.9) == (1, 0, 2, 0)
    assert office.learn(days=3.1) == (2, 1, 0, 0)


def test_a_correction_weighs_most(office):
    one, two = office.mailbox("one"), office.mailbox("two")
    long_ago = time.time() - 9 * DAY
    one.deliver(passed(1), "", long_ago)
    one.deliver(flagged(2), ".Junk", long_ago)
    two.deliver(passed(3), ".Junk")
    rescued = two.deliver(flagged(4), ".Junk")
    office.learn()
    two.move(rescued, "")
    office.learn()
    found = weights(office)
    assert found["two", "spam"] > found["one", "spam"] > 0
    assert found["two", "ham"] > found["one", "ham"] > 0


def test_the_latest_move_wins_however_often_and_the_message_counts_once(office):
    box = office.mailbox("one")
    path = box.deliver(passed(1), "", time.time() - 99 * DAY)
    assert office.learn() == (0, 1, 0, 0)
    for folder, spam in (
        (".Junk", 1),
        ("", 0),
        (".Junk.Old", 1),
        (".Trash", 1),
        (".Saved", 1),
        (".Not spam", 0),
    ):
        path = box.move(path, folder)
        assert office.learn() == (spam, 1 - spam, 0, 0)


def test_the_sysadmin_outranks_later_moves(office):
    box = office.mailbox("one")
    path = box.deliver(passed(1))
    assert office.learn("--ham", path) == (0, 1, 0, 0)
    path = box.move(path, ".Junk")
    assert "1 correction by one@example.org: the sysadmin has given" in office.run("train").stdout
    assert office.learn() == (0, 1, 0, 0)
    assert office.learn("--spam", path) == (1, 0, 0, 0)


def test_trash_and_deletion_say_nothing(office):
    box = office.mailbox("one")
    box.deliver(passed(0), ".Trash")
    early = [box.deliver(passed(1)), box.deliver(flagged(2), ".Junk")]
    late = [box.deliver(passed(3)), box.deliver(passed(4), ".Junk")]
    office.learn()
    box.move(early[0], ".Trash")
    box.move(early[1], ".Junk", flags="ST")
    assert office.learn(days=4) == (1, 1, 0, 2)
    for path in late:
        path.unlink()
    assert office.learn(days=5) == (1, 1, 0, 2)


def test_flags_and_moves_between_kept_folders_undo_no_report(office):
    box = office.mailbox("one")
    stale_copy = box.deliver(passed(1))
    office.learn()
    report = box.deliver(passed(1), ".Junk")
    office.learn()
    box.move(stale_copy, ".Archive", flags="RSa")
    assert office.learn() == (1, 0, 0, 0)
    report.unlink()
    office.learn()
    shutil.move(box.folder(".Archive"), box.root / ".Renamed")
    assert office.learn(days=4) == (1, 0, 0, 0)


def test_sending_the_same_bytes_again_undoes_no_report(office):
    box = office.mailbox("one")
    box.deliver(hop(b"192.0.2.1") + passed(1), ".Junk")
    office.learn()
    box.deliver(hop(b"192.0.2.2") + passed(1), "", time.time() + 1)
    assert office.learn(days=4) == (1, 0, 0, 0)


def test_a_rule_that_files_a_copy_rescues_nothing(office):
    box = office.mailbox("one")
    for folder in ("", ".Junk"):
        box.deliver(flagged(1), folder)
    office.learn()
    assert office.learn(days=4) == (1, 0, 0, 0)


def test_without_a_sieve_rule_caught_spam_never_becomes_ham(office):
    one, two = office.mailbox("one"), office.mailbox("two")
    for number in range(20):
        one.deliver(flagged(number), ".Junk")  # the same spam, where it is filed
    office.learn()
    paths = [two.move(two.deliver(flagged(number)), "") for number in range(20)]
    office.learn()
    for path in paths[:18]:  # by hand
        two.move(path, ".Junk", flags="")
    two.move(paths[18], ".Archive")
    assert office.learn(days=9) == (20, 0, 0, 0)


@pytest.mark.parametrize("is_same_message", [True, False])
def test_no_number_of_copies_that_lie_in_inboxes_outvotes_a_report(office, is_same_message):
    for number in range(12):
        own = 0 if is_same_message else number
        box = office.mailbox(f"user{number}")
        box.move(box.deliver(passed(own, subject=b"Offer %d" % own)), "" if number else ".Junk")
    assert office.learn(days=4)[:2] == (1, 0)


def test_the_copies_of_a_mailing_that_nobody_acted_on_share_one_weight(office):
    for number in range(10):
        office.mailbox("one").deliver(passed(number, subject=b"Offer %d" % number))
    office.mailbox("two").deliver(passed(99))
    assert office.learn(days=4) == (0, 11, 0, 0)
    assert weights(office)["one", "ham"] == pytest.approx(weights(office)["two", "ham"])


@pytest.mark.parametrize(("ordinary", "ham"), [(0, 1), (10, 0)])
def test_a_client_that_marks_all_mail_as_not_junk_rescues_none(office, ordinary, ham):
    box = office.mailbox("one")
    (box.root / "dovecot-keywords").write_text("0 $Forwarded\n1 NonJunk\n")
    for raw in (*map(passed, range(ordinary)), flagged(99)):
        box.move(box.deliver(raw), "", flags="b")
    assert office.learn()[1] == ham


def test_one_rescue_outweighs_our_verdict_in_any_number_of_junk_folders(office):
    paths = [office.mailbox(f"user{n}").deliver(flagged(1), ".Junk") for n in range(9)]
    office.learn()
    office.mailbox("user0").move(paths[0], "")
    assert office.learn(days=4) == (0, 1, 0, 0)


def test_between_two_users_the_rescue_wins_whoever_acts_last(office):
    path = office.mailbox("one").deliver(passed(1), ".Junk")
    other = office.mailbox("two").deliver(passed(1))
    office.learn()
    office.mailbox("one").move(path, "")
    assert office.learn() == (0, 1, 0, 0)
    office.mailbox("two").move(other, ".Junk")
    assert "by two@example.org: as many users have rescued" in office.run("train").stdout
    assert office.learn() == (0, 1, 0, 0)


def test_spamassassins_wrapper_is_not_learnt_unless_we_scored_it(office):
    box = office.mailbox("one")
    box.deliver(report_safe(letter(1)), ".Junk")
    box.deliver(letter(1), ".Junk")
    assert office.learn(days=4) == (1, 0, 0, 0)
    box.deliver(letter(2))
    box.deliver(with_verdict(report_safe(letter(2)), 0.1), ".Junk")
    assert office.learn(days=5) == (2, 1, 0, 0)


def test_swapping_the_patterns_and_back_leaves_no_mark(office):
    office.mailbox("one").deliver(letter(1), ".Junk")
    office.mailbox("one").deliver(letter(2))
    office.mailbox("one").deliver(letter(3))
    assert office.learn(days=4) == (1, 2, 0, 0)
    right = office.settings["training"]
    office.configure(training=right | {"spam": ["vmail/*/one/Maildir/cur"], "ham": right["spam"]})
    assert office.learn(days=4) == (2, 1, 0, 0)
    office.configure(training=right)
    assert office.learn(days=4) == (1, 2, 0, 0)


@pytest.mark.parametrize(
    "entry", ["vmail/*/two", "vmail/example.org/two/Maildir/", "Two@example.org", "tw*@*"]
)
def test_exclusion_covers_new_and_known_mail_and_can_be_lifted(office, entry):
    office.mailbox("one").deliver(passed(1), ".Junk")
    office.mailbox("two").deliver(passed(2), ".Junk")
    office.learn()
    office.mailbox("two").deliver(passed(3), ".Junk")
    training = office.settings["training"]
    office.configure(training=training | {"exclude": [entry]})
    assert office.learn() == (1, 0, 0, 1)
    office.configure(training=training)
    assert office.learn() == (3, 0, 0, 0)


@pytest.mark.parametrize("name", [".Junk-old", ".Old"])
def test_renaming_junk_rescues_nothing(office, name):
    box = office.mailbox("one")
    for number in range(5):
        box.deliver(passed(number), ".Junk")
    office.learn()
    box.folder(".Junk").rename(box.root / name)
    assert office.learn(days=4) == (5, 0, 0, 0)


def test_restoring_an_inbox_rescues_nothing(office):
    box = office.mailbox("one")
    path = box.deliver(passed(1), "", time.time() - DAY)
    office.learn()
    in_junk = box.move(path, ".Junk")
    office.learn()
    shutil.copy2(in_junk, path)
    assert office.learn(days=4) == (1, 0, 0, 0)


def test_a_slip_is_undone_though_there_is_a_second_copy(office):
    box = office.mailbox("one")
    path = box.deliver(passed(1))
    box.deliver(passed(1), ".Archive")
    for folder, counts in (("", (0, 0, 1, 0)), (".Junk", (1, 0, 0, 0)), ("", (0, 1, 0, 0))):
        path = box.move(path, folder)
        assert office.learn() == counts


def test_exclusion_follows_mail_into_the_folder_where_it_is_filed(office):
    box = office.mailbox("one")
    path = box.deliver(passed(1))
    office.learn()
    box.move(path, ".Private")
    assert office.learn(days=4) == (0, 1, 0, 0)
    office.configure(training=office.settings["training"] | {"exclude": ["vmail/*/*/*/.Private"]})
    assert office.learn(days=4) == (0, 0, 0, 1)


def test_a_user_who_reports_what_others_keep_does_not_count_and_is_named(office):
    for number in range(10):
        sender = b"list%d@example.net" % number
        for issue in range(100, 400, 100):
            office.mailbox(f"user{number}").deliver(passed(issue + number, sender=sender), "", 1e9)
        office.mailbox("one").deliver(passed(20 + number, sender=sender), ".Junk")
        office.mailbox("two").deliver(passed(40 + number, sender=b"x" + sender), ".Junk")
    assert "Set aside: 10 corrections by one@example.org" in office.run("train").stdout
    assert office.learn() == (10, 30, 0, 10)
    assert office.status(1)["stock"]["at_odds"] == ["one@example.org"]


def test_suspect_mail_in_an_inbox_teaches_little_unless_its_sender_is_familiar(office):
    for number in range(3):
        office.mailbox("one").deliver(with_verdict(letter(number), 0.6), "", 1e9)
        stranger = letter(10 + number, sender=b"%d@example.com" % number)
        office.mailbox("two").deliver(with_verdict(stranger, 0.6), "", 1e9)
    assert office.learn() == (0, 6, 0, 0)
    found = weights(office)
    assert found["two", "ham"] < found["one", "ham"] / 10
