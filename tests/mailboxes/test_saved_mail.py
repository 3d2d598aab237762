"""Mail as clients and tools save it. Counts are spam, ham, waiting and unused."""

import pytest

from tests.site import SPAM, on_the_wire
from tests.training.mail import letter, write_mbox

THUNDERBIRD = b"From - Mon Jan 04 10:00:00 2027\n"


@pytest.mark.parametrize("save", [bytes, on_the_wire])
@pytest.mark.parametrize(
    "separator",
    [b"From \n", b"From - Sat Apr 12 2025 15:59:2%d\n", b"From a@b.example 2025-04-12T15:59:2%d\n"],
)
def test_every_separator_splits(new_site, separator, save):
    rest = (separator.replace(b"%d", b"%d" % n) + letter(n) + b"\n" for n in range(1, 4))
    body = b"\nFrom here on, it is text.\nNote: it has one field.\n\n"
    (new_site.folder / "mbox").write_bytes(save(b"".join((THUNDERBIRD, letter(0), body, *rest))))
    assert new_site.learn("--ham", new_site.folder / "mbox") == (0, 4, 0, 0)


@pytest.mark.parametrize(("saved_by", "count"), [({"separator": THUNDERBIRD}, 2), ({}, 3)])
def test_thunderbirds_deleted_mail_is_left_out_and_no_sender_can_claim_that(
    new_site, saved_by, count
):
    raws = (b"X-Mozilla-Status: %04x\n" % status + letter(status) for status in (1, 9, 0x11))
    path = write_mbox(new_site.folder / "mbox", *raws, **saved_by)
    assert new_site.learn("--ham", path) == (0, count, 0, 0)


def test_takeouts_one_mbox_is_sorted_by_its_labels(new_site):
    labels = ("Inbox,Opened", 'Archived,"a, b"', "Spam,Unread", "Trash", "Sent", "Papierkorb")
    raws = [f"X-GM-THRID: 17\nX-Gmail-Labels: {each}\n".encode() for each in labels]
    raws = [raw + letter(number) for number, raw in enumerate(raws)]
    separator = b"From 1780@xxx Mon Jan 04 10:00:00 +0000 2027\n"
    path = write_mbox(new_site.folder / "mbox", *raws, separator=separator)
    output = new_site.run("train", "--ham", path).stdout
    assert "0 spam and 2 ham" in output
    assert "1 skipped: its Gmail labels say that it is spam" in output
    assert new_site.learn("--spam", path) == (1, 2, 0, 0)


def test_apple_mails_file_has_the_score_of_its_message(site):
    saved = b"%-10d\n%s<?xml version='1.0'?><plist><dict></dict></plist>\n" % (len(SPAM), SPAM)
    assert site.score(saved) == site.score(SPAM)
    assert site.learn("--spam", site.write("apple", [SPAM, saved])) == (51, 50, 0, 0)


@pytest.mark.parametrize("command", ["score", "explain"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"\xef\xbb\xbf\r\n \r\n", "it is empty"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500) + SPAM, "Outlook's .msg"),
        (b"PK\x03\x04" + SPAM, "is not text"),
        (b"*** ENVELOPE RECORDS hold/4F3A21 ***\n" + SPAM, "postcat -bhq"),
    ],
    ids=["empty", "blank", "msg", "zip", "postcat"],
)
def test_what_is_no_message_gets_no_score(site, command, content, cause):
    done = site.run(command, site.write("saved", [content]) / "0000", status=1)
    assert (done.stdout, cause in done.stderr) == ("", True)


def test_a_file_is_not_empty_for_beginning_with_many_blanks(site):
    assert site.score(b"\n" + b" " * 100_000 + b"Claim your prize")["probability"] > 0
