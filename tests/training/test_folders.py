"""Configured sources on disk: what is found, what is skipped, and what is read only once."""

import bz2
import gzip
import lzma
import mailbox
import os
import shutil
import time

import pytest
import zstandard

from bench.maildirs import Mailbox
from spamd.config.training import Training
from spamd.mailboxes.disk import MaildirFolder
from spamd.mailboxes.folder import Origin
from spamd.mailboxes.layout import Search
from spamd.mailboxes.names import FolderNames
from tests.training.mail import letter, write_mbox


@pytest.mark.parametrize(
    ("path", "user"),
    [
        ("vmail/example.org/one/Maildir", "one@example.org"),
        ("vmail/example.org/one/Maildir/.Junk", "one@example.org"),
        ("vmail/example.org/one/Maildir/Lists/Old", "one@example.org"),
        ("vmail/example.org/two/.Spam", "two@example.org"),
        ("home/Three/.maildir", "three"),
        ("home/three/mail/Junk", "three"),
        ("home/three/mbox", "three"),
        ("var/mail/three", "three"),
    ],
)
def test_whose_folder_it_is(folder, path, user):
    (folder / "vmail/example.org/one/Maildir/cur").mkdir(parents=True)
    assert Search(FolderNames(Training()), pytest.fail).user_of(str(folder / path)) == user


def test_folder_names(office):
    kinds = {
        "spam": [".Spam", ".INBOX.Junk", ".junk e-mail", ".&BCEEPwQwBDw-", ".Спам.x", ".Werbung"],
        "ham": [".INBOX.Work", ".Junkyard", ".Not spam", ".R&D", ".\udcff"],
        "neither": [
            ".Deleted Items.Old",
            ".Projects.Spam",
            ".Junk 2026",
            ".Old spam",
            ".Drafts",
            ".Sent",
            "tmp",
        ],
    }
    for number, name in enumerate(name for names in kinds.values() for name in names):
        office.mailbox("one").deliver(letter(number), name)
    office.configure(training=office.settings["training"] | {"junk_names": ["werbung"]})
    assert office.learn(days=4) == (6, 5, 0, 0)


@pytest.mark.parametrize("ham", ["vmail", "vmail/*/*/Maildir/*", "vmail/*/*/Maildir/"])
def test_no_spelling_of_the_ham_pattern_takes_in_junk_or_trash(new_site, ham):
    for number, name in enumerate(("", ".Work", ".Junk", ".Trash")):
        new_site.mailbox("one").deliver(letter(number), name)
    (new_site.mailbox("one").root / "tmp/unfinished").write_bytes(letter(9))
    new_site.configure(training={"ham": [ham]})
    assert new_site.learn() == (0, 2, 0, 0)


def test_a_maildir_of_nothing_but_spam(new_site):
    new_site.mailbox("trap").deliver(letter(1))
    new_site.configure(training={"spam": ["vmail/example.org/trap/Maildir"]})
    assert new_site.learn() == (1, 0, 0, 0)


def test_a_file_is_read_once_whatever_its_flags_and_times(office):
    box = office.mailbox("one")
    path = box.deliver(letter(1), ".Junk", time.time() - 999 * 86400)
    assert office.learn() == (1, 0, 0, 0)
    box.move(path, ".Junk", "FSa").write_bytes(letter(2))
    assert office.summary(office.run("train")) == {
        "new": 0,
        "relabelled": 0,
        "known": 1,
        "skipped": 0,
    }


def test_a_growing_mbox(office):
    office.configure(training=office.settings["training"] | {"spam": ["junk.mbox"]})
    box = mailbox.mbox(office.folder / "junk.mbox")
    for number in range(3):
        box.add(letter(number))
        box.flush()
        summary = office.summary(office.run("train"))
        assert (summary["new"], summary["known"]) == (1, number)
    box.close()


def test_bad_files_are_skipped_counted_and_named_once(office):
    box = office.mailbox("one")
    bad = {
        "not mail": b"\x89PNG",
        "damaged": gzip.compress(letter(1))[:-9],
        "over IMAP": b"CRYPTED\x03\x07",
        "over 100 times": zstandard.compress(letter(2) + bytes(1 << 28)),
    }
    paths = {cause: box.deliver(raw, ".Junk") for cause, raw in bad.items()}
    paths["not a regular file"] = box.folder(".Junk") / "cur/fifo"
    os.mkfifo(paths["not a regular file"])
    paths["symbolic link"] = box.folder(".Junk") / "cur/link"
    paths["symbolic link"].symlink_to(office.write("secret", [letter(3)]) / "0000")
    for number, pack in enumerate((gzip.compress, bz2.compress, lzma.compress, zstandard.compress)):
        box.deliver(pack(letter(10 + number)), ".Junk")

    done = office.run("train")
    assert office.summary(done) == {"new": 4, "relabelled": 0, "known": 0, "skipped": 6}
    lines = dict(line.split(": ", 2)[1:] for line in done.stderr.splitlines())
    assert all(cause in lines[str(path)] for cause, path in paths.items())
    assert office.run("train").stderr == ""
    assert sum(sum(each["skipped"].values()) for each in office.status(1)["stock"]["sources"]) == 6


@pytest.mark.parametrize(
    "link", ["two/Maildir/.Junk", "two/Maildir/.Junk/new", "two/Maildir/.Junk.Old", "three"]
)
def test_no_link_is_followed_below_the_root(office, link):
    hidden = office.mailbox("../../private")
    for name in ("", ".Junk"):
        hidden.deliver(letter(1), name)
    path = office.folder / "vmail/example.org" / link
    shutil.rmtree(path, ignore_errors=True)
    path.symlink_to(
        {"three": hidden.root.parent}.get(link, hidden.root / link.partition(".Junk/")[2])
    )
    done = office.run("train", days=4, status=None)
    assert "symbolic link" in done.stderr
    assert "0 spam and 0 ham" in done.stdout


def test_a_folder_that_is_swapped_for_a_link_after_the_listing_is_not_read(new_site):
    path = new_site.mailbox("one").deliver(letter(1))
    folder = MaildirFolder(Origin("", "ham", str(path.parent.parent), ""))
    handles = [each.handle for each in folder.listing().values()]
    path.parent.rename(new_site.folder / "elsewhere")
    path.parent.symlink_to(new_site.folder / "elsewhere")
    assert [found.cause for _, found in folder.read(handles, 1000)] == [
        "moved while it was being opened"
    ]


def test_a_source_that_goes_missing_is_named_and_its_samples_stay(office):
    office.mailbox("one").deliver(letter(1), ".Junk")
    office.mailbox("one").deliver(letter(2))
    office.learn()
    (office.folder / "vmail").rename(office.folder / "unmounted")
    done = office.run("train", status=1, days=4)
    assert "vmail/*/*/Maildir/.Junk: is missing" in done.stderr
    assert "1 spam and 1 ham" in done.stdout
    assert "is missing" in office.status(1)["last_run"]["problems"][0]
    (office.folder / "unmounted").rename(office.folder / "vmail")
    assert office.summary(office.run("train"))["known"] == 2


def test_patterns_that_never_matched_are_named_without_failing(office):
    office.configure(
        training=office.settings["training"] | {"reports": ["none/*"], "exclude": ["typo"]}
    )
    errors = office.run("train").stderr
    assert "none/*: matches no folder for training.reports" in errors
    assert "typo: is in training.exclude, and matches no folder" in errors


def test_what_may_not_be_read_is_named_and_tried_again(office, without_root):
    paths = [
        office.mailbox(user).deliver(letter(n), ".Junk")
        for n, user in enumerate(("one", "one", "two"))
    ]
    for path in (paths[0], office.mailbox("two").root):
        path.chmod(0)
    done = office.run("train", status=1, prefix=without_root)
    assert f"{paths[0]}: skipped: Permission denied" in done.stderr
    assert "two/Maildir: Permission denied" in done.stderr
    assert "1 spam" in done.stdout
    for path in (paths[0], office.mailbox("two").root):
        path.chmod(0o700)
    assert office.learn() == (3, 0, 0, 0)


@pytest.mark.parametrize(
    ("spam", "ham"), [("vmail/*/*/Maildir", "vmail/*/*"), ("vmail/*", "vmail/*")]
)
def test_a_whole_mailbox_under_spam_is_its_junk_even_before_there_is_any(new_site, spam, ham):
    new_site.configure(training={"spam": [spam], "ham": [ham]})
    new_site.mailbox("one").deliver(letter(1))
    assert new_site.learn() == (0, 1, 0, 0)
    new_site.mailbox("one").deliver(letter(2), ".Junk")
    assert new_site.learn() == (1, 1, 0, 0)


def test_a_spam_trap_and_a_folder_of_any_name_inside_the_ham_pattern(office):
    office.mailbox("trap").deliver(letter(1))
    office.mailbox("one").deliver(letter(2), ".Learn")
    spam = ["vmail/*/trap/Maildir/cur", "vmail/*/*/Maildir/.Learn"]
    office.configure(training=office.settings["training"] | {"spam": spam})
    assert office.learn() == (2, 0, 0, 0)


@pytest.mark.parametrize(
    "spam",
    [
        *(f"vmail/*/*/Maildir{more}" for more in ("", "/cur", "/new", "/*", "/.*")),
        *("vmail", "vmail/*", "vmail/*/*", "vmail/example.org/o*/Maildir"),
        *("home/*", "home/*/mail", "home/*/mail/*", "home/*/mbox", "home/*/Post"),
        *("var/mail", "var/mail/*"),
    ],
)
def test_no_wildcard_and_no_folder_of_mailboxes_makes_an_inbox_spam(new_site, spam):
    for number, name in enumerate(("", ".Work")):
        new_site.mailbox("one").deliver(letter(number), name)
    Mailbox(new_site.folder / "home/john.doe/Post").deliver(letter(2))
    for name in ("home/two/mail/inbox", "home/two/mail/Work", "home/three/mbox", "var/mail/four"):
        write_mbox(new_site.folder / name, letter(3))
    new_site.configure(training={"spam": [spam]})
    assert new_site.learn() == (0, 0, 0, 0)


@pytest.mark.parametrize(
    "spam", ["vmail/*/*/Maildir/*", "vmail/*/*/Maildir/.J*", "vmail/*/trap/Maildir", "archive/*"]
)
def test_a_wildcard_still_finds_junk_archives_and_a_trap_that_is_named(new_site, spam):
    new_site.mailbox("one").deliver(letter(1))
    new_site.mailbox("one").deliver(letter(2), ".Junk")
    new_site.mailbox("trap").deliver(letter(3))
    write_mbox(new_site.folder / "archive/2026", letter(4))
    new_site.configure(training={"spam": [spam]})
    assert new_site.learn() == (1, 0, 0, 0)


USERS = ("notes", "bin", "courier", "dovecot", "sent", "ham", "tmp")


@pytest.mark.parametrize("ham", ["vmail/*/*", "vmail/*", "vmail"])
def test_a_user_is_not_taken_for_a_folder_of_that_name(new_site, ham):
    for number, user in enumerate((*USERS, "spam")):
        box = Mailbox(new_site.folder / "vmail/example.org" / user)
        for offset, name in ((0, ""), (10, ".Junk"), (20, ".Trash")):
            box.deliver(letter(offset + number), name)
    new_site.configure(training={"ham": [ham], "spam": ["vmail/*/*/.Junk"]})
    done = new_site.run("train")
    assert "8 spam and 7 ham" in done.stdout
    assert "example.org/spam: skipped: is left out for its name" in done.stderr
    assert "Removed 2 samples" in new_site.run("forget", "--user", "bin@example.org").stdout


@pytest.mark.parametrize("ham", ["var/mail/*", "var/mail"])
def test_nor_is_a_system_user(new_site, ham):
    for number, user in enumerate(USERS):
        write_mbox(new_site.folder / "var/mail" / user, letter(number))
    new_site.configure(training={"ham": [ham]})
    assert new_site.learn() == (0, 7, 0, 0)
