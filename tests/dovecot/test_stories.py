"""Users, real Postfix, real Dovecot, the daemon and `train`, from end to end."""

import base64
import re

import pytest

from spamd.demo.examples import example_mail
from tests.dovecot.instance import PASSWORD
from tests.postfix.instance import SENDER
from tests.site import HAM, MISSED_SPAM, NEXT_SPAM, on_the_wire, snapshot, wait_for
from tests.training.mail import forward

MAILDIRS = "vmail/*/*/Maildir"


def newsletter(number):
    """Wanted, and worded much like the example spam."""
    raw = example_mail("spam", range(200 + 6 * number, 201 + 6 * number))[0]
    raw = re.sub(rb"(?m)^From: .*", b"From: Garden Club <letter@garden-club.example>", raw)
    raw = re.sub(rb"(?m)^Message-ID: .*", b"Message-ID: <%d@garden-club.example>" % number, raw)
    return raw + b"You get this as a member of the garden club. Plant your tulip bulbs now.\n"


class Office:
    def __init__(self, site, postfix, dovecot):
        self.site, self.postfix, self.dovecot = site, postfix, dovecot

    def start(self, **postfix_settings):
        self.site.serve()
        self.postfix.start(self.site.port, **self.dovecot.postfix_settings(), **postfix_settings)

    def send(self, raws, user="one", login=None):
        delivered = self.postfix.log().count("status=sent") + len(raws)
        with self.postfix.connect() as client:
            if login:
                token = base64.b64encode(f"\0{login}\0{PASSWORD}".encode()).decode()
                assert client.docmd("AUTH", f"PLAIN {token}")[0] == 235
            for raw in raws:
                client.sendmail(login or SENDER, [f"{user}@example.org"], on_the_wire(raw))
        wait_for(lambda: self.postfix.log().count("status=sent") == delivered, self.postfix.log)

    def arrives_in(self, raw):
        self.send([raw])
        with self.dovecot.login("one") as client:
            (folder,) = [name for name in ("INBOX", "Junk") if self._find(client, name, raw)]
        return folder

    def move(self, raw, origin, target):
        with self.dovecot.login("one") as client:
            client.move(self._find(client, origin, raw), target)

    def fetch(self, raw):
        with self.dovecot.login("one") as client:
            (data,) = client.fetch(self._find(client, "INBOX", raw), ["BODY[]"]).values()
        return data[b"BODY[]"].replace(b"\r\n", b"\n")

    def train(self, **options):
        before = snapshot(self.dovecot.mail, "cur", "new")
        done = self.site.run("train", **options)
        assert snapshot(self.dovecot.mail, "cur", "new") == before
        return done

    @staticmethod
    def _find(client, folder, raw):
        if not client.folder_exists(folder):
            return []
        client.select_folder(folder)
        return client.search(["HEADER", "Message-ID", re.search(rb"Message-ID: <(.*)>", raw)[1]])


@pytest.fixture
def office(new_site, postfix, dovecot):
    dovecot.start()
    return Office(new_site, postfix, dovecot)


@pytest.mark.parametrize("way", ["maildir", "imap"])
def test_a_missed_spam_and_a_false_positive_are_corrected_by_moving_them(office, way):
    site, dovecot = office.site, office.dovecot
    dovecot.fill("one", "INBOX", example_mail("ham", range(60)))
    dovecot.fill("one", "Junk", example_mail("spam", range(60)))
    if way == "maildir":
        site.configure(training={"spam": [f"{MAILDIRS}/.Junk"], "ham": [MAILDIRS]})
    else:
        account = [dovecot.url("one")]
        site.configure(training={"spam": account, "ham": account, "imap": dovecot.imap_settings()})
    office.start()
    assert "The daemon, process" in office.train().stdout

    assert office.arrives_in(MISSED_SPAM) == "INBOX"
    assert "Nothing has changed" in office.train().stdout
    office.move(MISSED_SPAM, "INBOX", "Junk")
    assert site.summary(office.train())["relabelled"] == 1
    assert office.arrives_in(NEXT_SPAM) == "Junk"
    assert list(dovecot.subscribed("one")) == ["Junk"]

    assert office.arrives_in(newsletter(0)) == "Junk"
    assert "Nothing has changed" in office.train().stdout
    office.move(newsletter(0), "Junk", "INBOX")
    assert site.summary(office.train())["relabelled"] == 1
    assert office.arrives_in(newsletter(1)) == "INBOX"

    assert site.log().count("reloaded:") == 3
    assert site.status()["ok"]


def test_reading_maildirs_writes_nothing_at_all(office):
    office.dovecot.fill("one", "INBOX", [HAM])
    office.dovecot.stop()
    office.site.configure(training={"spam": [MAILDIRS], "ham": [MAILDIRS]})
    before = snapshot(office.dovecot.mail)
    assert office.site.summary(office.site.run("train"))["new"] == 1
    assert snapshot(office.dovecot.mail) == before


def test_a_site_with_only_a_report_folder_gets_from_nothing_to_flagged_spam(office):
    site = office.site
    site.configure(
        thresholds={"reject": 0.99},
        training={"reports": ["vmail/example.org/spam/Maildir"], "collect": True},
    )
    office.start(smtpd_sasl_authenticated_header="yes")
    spam = example_mail("spam", range(70))
    office.send([*example_mail("ham", range(60)), *spam])
    wait_for(lambda: len(list(site.state.glob("daemon/spool/[0-9]*"))) == 130, site.log)
    assert "130 more waiting" in office.train().stdout
    assert not list(site.state.glob("daemon/spool/*"))
    assert "needs 50 more spam and 50 more ham" in site.status(1)["problems"][0]["reason"]

    stored = [office.fetch(raw) for raw in spam[:60]]  # the last ten, nobody reports
    office.send([forward(*stored[:50])], "spam", login="one@example.org")
    office.dovecot.fill("spam", "INBOX", stored[50:])
    office.send([b"Subject: Fwd: look\n\n> some spam\n"], "spam", login="two@example.org")
    office.send([forward(HAM), HAM], "spam")
    done = office.train()
    assert site.summary(done) == {"new": 0, "relabelled": 60, "known": 0, "skipped": 3}
    assert "2 skipped: sent by nobody who logged in" in done.stdout
    assert "needs 50 more ham" in done.stdout
    assert site.status(1)["stock"]["inline_forwarders"] == {"two@example.org": 1}

    assert "60 spam and 60 ham" in office.train(days=3.1).stdout
    assert office.arrives_in(HAM) == "INBOX"
    later = example_mail("spam", range(100, 106))
    refusals = [site.send(raw).refusal for raw in later]
    assert all(refusals)
    office.send(later, "spam")  # what Postfix refuses for anyone else
