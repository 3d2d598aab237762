"""What real Dovecot writes to disk, and serves over IMAP."""

import re
import socket
from contextlib import closing

import pytest

from spamd.config.mailboxes import imap_source
from spamd.config.training import Imap
from spamd.demo.examples import example_mail
from spamd.mailboxes import imap
from spamd.mailboxes.folder import Origin, SourceError
from tests.site import HAM, SPAM
from tests.training.mail import letter

LONG_HAM = HAM + b"".join(b"Line %d of a body of several chunks.\n" % n for n in range(6000))
FOLDERS = {
    "INBOX": "ham",
    "Archive": "ham",
    "Archive/Büro": "ham",
    "Junk": "spam",
    "Junk/Old": "spam",
    "Courrier indésirable": "spam",
    "Trash": None,
    "Trash/Junk": None,
    "Entwürfe": None,
    "Sent Items": None,
}


def fill_folders(dovecot, folders):
    with dovecot.login("one") as client:
        delimiter = client.list_folders()[0][1].decode()
    for number, name in enumerate(folders):
        dovecot.fill("one", name.replace("/", delimiter), [letter(number)])


def over_imap(site, dovecot, **training):
    account = [dovecot.url("one")]
    site.configure(
        training={"spam": account, "ham": account, "imap": dovecot.imap_settings()} | training
    )


@pytest.mark.parametrize("layout", ["maildir++", "fs"])
@pytest.mark.parametrize("junk", ["", "/Junk", "/.Junk"])
def test_both_maildir_layouts(new_site, dovecot, layout, junk):
    dovecot.start(layout=layout)
    fill_folders(dovecot, FOLDERS)
    new_site.configure(
        training={"spam": [f"vmail/*/*/Maildir{junk}"], "ham": ["vmail/*/*/Maildir"]}
    )
    done = new_site.run("train")
    assert "3 spam and 3 ham" in done.stdout
    assert done.stderr == ""


def test_mboxes_and_a_move_between_them(new_site, dovecot):
    dovecot.start("mbox", "~/mail")
    fill_folders(dovecot, ["INBOX", "Archive/2026", "Junk", "Trash", "Sent"])
    new_site.configure(training={"spam": ["vmail/*/*/mail/Junk"], "ham": ["vmail/*/*/mail"]})
    assert "1 spam and 2 ham" in new_site.run("train").stdout
    for origin, target, counts in (
        ("INBOX", "Junk", "2 spam and 1"),
        ("Junk", "INBOX", "0 spam and 3"),
    ):
        with dovecot.login("one") as client:
            client.select_folder(origin)
            client.move(client.search(), target)
        assert counts in new_site.run("train").stdout


@pytest.mark.parametrize("compression", ["gz", "bz2", "zstd", "lz4"])
def test_compressed_files_give_the_same_sample(new_site, dovecot, compression):
    dovecot.start(compression=compression)
    dovecot.fill("one", "INBOX", [LONG_HAM])
    (stored,) = dovecot.mail.glob("*/*/Maildir/[cn][ue][rw]/*")
    assert stored.stat().st_size < len(LONG_HAM) / 2
    new_site.configure(training={"ham": ["vmail/*/*/Maildir"]})
    done = new_site.run("train", "--ham", "-", given=LONG_HAM)
    assert new_site.summary(done) == {"new": 1, "relabelled": 0, "known": 1, "skipped": 0}


@pytest.mark.parametrize("store", ["sdbox", "mdbox"])
def test_dbox_is_not_read_and_imap_is_suggested(new_site, dovecot, store):
    dovecot.start(store, f"~/{store}")
    dovecot.fill("one", "INBOX", [HAM])
    new_site.configure(training={"ham": [f"vmail/*/*/{store}"]})
    done = new_site.run("train", status=1)
    assert "use IMAP" in done.stderr
    assert "0 spam and 0 ham" in done.stdout


def test_imap_folders_by_special_use_and_by_name(new_site, dovecot):
    dovecot.start()
    fill_folders(dovecot, [*FOLDERS, "Ablage", "Ablage/Alt"])
    over_imap(new_site, dovecot)
    assert "5 spam and 3 ham" in new_site.run("train").stdout


@pytest.mark.parametrize(
    ("name", "count"), [("Junk", 2), ("Archive/B%C3%BCro", 1), ("archive.Büro", 1)]
)
def test_a_named_imap_folder_by_starttls(new_site, dovecot, name, count):
    dovecot.start()
    fill_folders(dovecot, FOLDERS)
    url = f"imap://one%40example.org@127.0.0.1:{dovecot.starttls_port}/{name}"
    over_imap(new_site, dovecot, spam=[url], ham=[])
    assert f"{count} spam and 0 ham" in new_site.run("train").stdout


def test_imap_is_incremental_skips_deleted_mail_and_marks_none_as_read(new_site, dovecot):
    dovecot.start()
    dovecot.fill("one", "INBOX", example_mail("ham", range(3)))
    with dovecot.login("one") as client:
        client.select_folder("INBOX")
        client.delete_messages([2])
    over_imap(new_site, dovecot, spam=[])
    assert new_site.summary(new_site.run("train"))["new"] == 2
    fetched = dovecot.log().count("body_count=0")
    assert new_site.summary(new_site.run("train")) == {
        "new": 0,
        "relabelled": 0,
        "known": 2,
        "skipped": 0,
    }
    assert dovecot.log().count("body_count=0") > fetched
    with dovecot.login("one") as client:
        client.select_folder("INBOX")
        assert client.search("SEEN") == []


def test_a_new_uidvalidity_has_the_folder_read_again(new_site, dovecot):
    dovecot.start()
    dovecot.fill("one", "Junk", [SPAM])
    over_imap(new_site, dovecot)
    new_site.run("train")
    with dovecot.login("one") as client:
        client.delete_folder("Junk")
    dovecot.fill("one", "Junk", [HAM, SPAM])  # the new message has the old one's UID
    assert "2 spam" in new_site.run("train").stdout


def test_a_large_imap_folder_is_listed_in_pieces(dovecot, monkeypatch):
    dovecot.start()
    dovecot.fill("one", "INBOX", example_mail("ham", range(11)))
    with dovecot.login("one") as client:
        client.select_folder("INBOX")
        client.delete_messages([4, 5, 6])
    monkeypatch.setattr(imap, "_UIDS_A_SEARCH", 3)
    connections = imap.Connections(Imap(**dovecot.imap_settings()))
    account, _ = imap_source(dovecot.url("one"))
    listing = imap.ImapFolder(Origin("", "ham", "", ""), connections, account, "INBOX").listing()
    connections.close()
    assert [int(key.split(b":")[1]) for key in listing] == [1, 2, 3, 7, 8, 9, 10, 11]


def test_folder_names_that_the_server_does_not_quote(new_site, dovecot):
    dovecot.start()
    fill_folders(dovecot, ["INBOX", "[old", "a]b[c", "[a]", "NIL", "007", 'a "b" [c', "Junk/[x"])
    over_imap(new_site, dovecot)
    assert "1 spam and 7 ham" in new_site.run("train").stdout


def stored_files(dovecot):
    """Those of the inbox, by UID."""
    (inbox,) = dovecot.mail.glob("*/one/Maildir")
    lines = (inbox / "dovecot-uidlist").read_text().splitlines()[1:]
    names = {int(line.split()[0]): line.partition(" :")[2] for line in lines}
    return {uid: next(inbox.glob(f"[cn][ue][rw]/{name}*")) for uid, name in names.items()}


@pytest.mark.parametrize("reaction", ["disconnect-immediately", "disconnect-after", "no-after"])
def test_an_unreadable_message_is_named_and_the_rest_is_read(new_site, dovecot, reaction):
    dovecot.start(more=f"imap_fetch_failure = {reaction}")
    dovecot.fill("one", "INBOX", example_mail("ham", range(9)))
    dovecot.fill("one", "Junk", [SPAM])
    files = stored_files(dovecot)
    for uid in (1, 5):
        files[uid].chmod(0)
    over_imap(new_site, dovecot)
    for _ in "12":
        done = new_site.run("train")
        assert "1 spam and 7 ham" in done.stdout
        named = re.findall(r"INBOX;UID=(\d+): skipped: the server cannot read it", done.stderr)
        assert sorted(named) == ["1", "5"]
    for path in files.values():
        path.chmod(0o600)
    assert new_site.summary(new_site.run("train"))["new"] == 2


def test_a_heap_of_unreadable_mail_costs_few_logins_and_keeps_no_new_mail_out(dovecot, monkeypatch):
    dovecot.start()
    dovecot.fill("one", "INBOX", example_mail("ham", range(40)))
    for uid, path in stored_files(dovecot).items():
        path.chmod(0o600 if uid == 40 else 0)
    monkeypatch.setattr(imap, "_MAX_UNREADABLE", 3)
    account, _ = imap_source(dovecot.url("one"))
    with closing(imap.Connections(Imap(**dovecot.imap_settings()))) as connections:
        folder = imap.ImapFolder(Origin("", "ham", "", ""), connections, account, "INBOX")
        reading = folder.read([each.handle for each in folder.listing().values()], 1 << 20)
        assert next(reading)[1].name == ";UID=40"
        with pytest.raises(SourceError, match="cannot read 3 of its messages"):
            list(reading)
        assert folder.listing()
    assert dovecot.log().count("Login:") < 20


@pytest.mark.parametrize("scheme", ["imaps", "imap"])
@pytest.mark.parametrize("fault", ["unknown authority", "other name"])
def test_a_bad_certificate_is_refused_before_any_login(new_site, dovecot, scheme, fault):
    dovecot.start()
    settings = dovecot.imap_settings() | ({"ca_file": None} if fault == "unknown authority" else {})
    host = "localhost" if fault == "other name" else "127.0.0.1"
    port = dovecot.port if scheme == "imaps" else dovecot.starttls_port
    new_site.configure(
        training={"ham": [f"{scheme}://one@example.org@{host}:{port}"], "imap": settings}
    )
    assert "certificate is refused" in new_site.run("train", status=1).stderr
    assert "one@example.org" not in dovecot.log()


def test_a_failing_account_is_named_and_the_others_and_its_samples_stay(new_site, dovecot):
    dovecot.start()
    dovecot.fill("one", "INBOX", [HAM])
    settings = dovecot.imap_settings() | {"password_file": "{user}"}
    for user in ("one", "two"):
        saved = b"\xef\xbb\xbf" + (dovecot.folder / "password").read_bytes().replace(
            b"\n", b"\r\n\r\n"
        )
        (new_site.folder / f"{user}@example.org").write_bytes(saved)
    over_imap(
        new_site, dovecot, spam=[], ham=[dovecot.url("one"), dovecot.url("two")], imap=settings
    )
    new_site.run("train")
    (new_site.folder / "one@example.org").write_text("mistyped")
    dovecot.fill("two", "INBOX", example_mail("ham", range(1)))
    done = new_site.run("train", status=1, days=4)
    assert f"{dovecot.url('one')}: " in done.stderr
    assert "mistyped" not in done.stderr + done.stdout
    assert "0 spam and 2 ham" in done.stdout


@pytest.mark.parametrize("scheme", ["imaps", "imap"])
def test_a_silent_server_times_out(new_site, scheme):
    (new_site.folder / "password").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"{scheme}://one@127.0.0.1:{server.getsockname()[1]}"
        new_site.configure(
            training={"ham": [url], "imap": {"password_file": "password", "timeout": 0.2}}
        )
        assert "silent for 0.2 seconds" in new_site.run("train", status=1).stderr
