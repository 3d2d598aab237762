import gzip
import mailbox
import os

import pytest

from spamd.mail.canonical import canonical
from spamd.mailboxes.index import IndexFileError, read_index
from spamd.mailboxes.paths import MailFile, expand, list_files
from spamd.mailboxes.reading import read_messages

SEPARATOR = b"From a@example.org Mon Jan  5 10:00:00 2026\n"
ONE = b"Subject: one\n\nFrom here on\n>From there\n"
TWO = b"Subject: two\n\nbody\n"


def read(folder, content, name="file", max_bytes=1 << 20, **file):
    (folder / name).write_bytes(content)
    found = read_messages(
        MailFile(str(folder / name), **file), max_bytes, pytest.fail, only_mail=True
    )
    return {os.path.basename(message.name): canonical(message.raw) for message in found}


def refusal(file):
    skips = []
    assert not list(read_messages(file, 1000, skips.append, only_mail=True))
    (skip,) = skips
    return skip


def test_mbox_written_by_the_standard_library(folder):
    box = mailbox.mbox(folder / "written")
    for raw in (ONE, TWO):
        box.add(raw)
    box.close()
    content = (folder / "written").read_bytes()
    for saved in (content, b"\xef\xbb\xbf\r\n" + content.replace(b"\n", b"\r\n")):
        assert read(folder, saved) == {"file:1": canonical(ONE), "file:2": canonical(TWO)}


@pytest.mark.parametrize("separator", [SEPARATOR, b"From - Mon Jan 05 10:00:00 2026\n", b"From \n"])
def test_only_a_real_separator_splits(folder, separator):
    found = read(folder, separator + ONE + b"\n" + separator + TWO)
    assert list(found.values()) == [canonical(ONE), canonical(TWO)]


@pytest.mark.parametrize(("error", "count"), [(0, 2), (7, 3), (10**12, 3)])
def test_content_length_counts_only_if_it_ends_at_a_separator(folder, error, count):
    body = b"quoted:\n" + SEPARATOR + TWO
    first = b"Content-Length: %d\n\n%s\n" % (len(body) + error, body)
    assert len(read(folder, SEPARATOR + first + SEPARATOR + TWO)) == count


def test_folder_data_and_deleted_messages_are_not_mail(folder):
    messages = (b"X-IMAP: 1 2\n\n", b"X-Status: AD\n" + ONE, b"X-Status: T\n" + TWO)
    assert read(folder, b"".join(SEPARATOR + raw for raw in messages)) == {"file:3": canonical(TWO)}


def test_oversize_message_is_cut_and_the_next_is_whole(folder):
    long_line = b"x" * (128 << 10) + SEPARATOR
    found = read(folder, SEPARATOR + TWO + long_line * 20 + SEPARATOR + ONE, max_bytes=1000)
    assert len(found["file:1"].body) < 70_000
    assert found["file:2"] == canonical(ONE)


def test_single_messages_are_never_split(folder):
    content = SEPARATOR + TWO + SEPARATOR + ONE
    assert list(read(folder, content, in_maildir=True)) == ["file"]
    assert list(read(folder, content, name="saved.eml")) == ["saved.eml"]
    assert list(read(folder, SEPARATOR + TWO)) == ["file"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not mail"),
        (b"some notes\n", "not mail"),
        (ONE.replace(b"\n", b"\r"), "CR alone"),
        (gzip.compress(ONE, mtime=0)[:-9], "compressed, and damaged"),
        (ONE.decode().encode("utf-16"), "UTF-16"),
    ],
)
def test_what_is_not_mail_is_refused_with_the_cause(folder, content, cause):
    (folder / "file").write_bytes(content)
    skip = refusal(MailFile(str(folder / "file")))
    assert cause in skip.cause
    assert skip.is_failure == (cause != "not mail")


def test_maildir_is_its_undeleted_mail_in_cur_and_new(folder):
    for (
        name
    ) in "cur/a:2,S cur/b:2,ST cur/c:2,t cur/.d new/e tmp/f dovecot.index .Junk/cur/g".split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(ONE)
    found = [os.path.relpath(file.path, folder) for file in list_files(str(folder), pytest.fail)]
    assert found == ["cur/a:2,S", "cur/c:2,t", "new/e"]


def test_planted_links_and_fifos_are_not_read(folder):
    (folder / "link").symlink_to("/etc/passwd")
    os.mkfifo(folder / "fifo")
    skipped = []
    (fifo,) = list_files(str(folder), skipped.append)
    assert [skip.path for skip in skipped] == [f"{folder}/link"]
    assert refusal(fifo).cause == "not a regular file"
    planted_after_the_listing = MailFile(f"{folder}/link", named=False)
    assert "symbolic link" in refusal(planted_after_the_listing).cause


def test_wildcard_follows_links_above_it_and_none_below(folder):
    (folder / "real/one/Junk").mkdir(parents=True)
    (folder / "real/two").mkdir()
    (folder / "real/two/Junk").symlink_to("../one")
    (folder / "root").symlink_to("real")
    skipped = []
    assert expand(f"{folder}/root/*/Junk/", skipped.append) == [f"{folder.resolve()}/real/one/Junk"]
    assert [skip.path for skip in skipped] == [f"{folder.resolve()}/real/two/Junk"]


def test_what_lies_beside_cur_and_new_is_named(folder):
    for name in ("new", "Junk"):
        (folder / name).mkdir()
    (folder / "loose").write_bytes(ONE)
    skipped = []
    assert list_files(str(folder), skipped.append) == []
    assert [skip.path for skip in skipped] == [f"{folder}/Junk", f"{folder}/loose"]


def test_index_as_people_save_it(folder):
    (folder / "index").write_bytes(b"\xef\xbb\xbfSpam a b \r\n\r\n# note\r\n HAM\t/c\r\n")
    assert list(read_index(f"{folder}/index")) == [(True, f"{folder}/a b"), (False, "/c")]


@pytest.mark.parametrize("line", [b"junk a", b"spam", "spam a".encode("utf-16")])
def test_bad_index_line_is_named(folder, line):
    (folder / "index").write_bytes(b"ham a\n" + line)
    with pytest.raises(IndexFileError, match="index:2: "):
        list(read_index(f"{folder}/index"))
