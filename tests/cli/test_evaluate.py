import json
import os
import random
import re
import shlex
import shutil
import subprocess

import pytest

from bench import corpus
from spamd.demo.examples import example_mail
from tests.site import snapshot

HOSTILE = "</td><script>document.title='owned'</script><img src=x onerror=document.title='owned'>"


def history():
    """Two spam near the end are labelled as ham."""
    mail = [
        (kind == "spam", raw) for kind in ("spam", "ham") for raw in example_mail(kind, range(70))
    ]
    random.Random(0).shuffle(mail)
    for raw in example_mail("spam", range(70, 72)):
        mail.insert(-3, (False, re.sub(rb"Subject: .*", b"Subject: \x1b" + HOSTILE.encode(), raw)))
    stamp = b"Received: by mx; Mon, 05 Jan 2026 %02d:%02d:00 +0000\n"
    return [(label, stamp % divmod(n, 60) + raw) for n, (label, raw) in enumerate(mail)]


@pytest.fixture
def index(folder):
    entries = corpus.write_messages(history(), folder / "it's mail")
    return corpus.write_index(entries, folder / "index")


def evaluated(site, *arguments):
    return json.loads(site.run("evaluate", "--json", *arguments).stdout)


def test_a_replay_gives_the_figures_of_train_and_score(new_site, index):
    found = evaluated(new_site, "--index", index, "--warm-up", "120", "--every", "50")
    assert not new_site.state.exists()
    entries = corpus.load(index)
    new_site.train("--index", corpus.write_index(entries[:120], new_site.folder / "first"))
    scores = new_site.scores(*(entry.path for entry in entries[120:]))
    pairs = [(e.is_spam, s["probability"]) for e, s in zip(entries[120:], scores, strict=True)]
    for row in found["thresholds"]:
        flagged = [is_spam for is_spam, given in pairs if given >= row["threshold"]]
        assert (row["spam_caught"], row["ham_lost"]) == (sum(flagged), flagged.count(False))
    assert found["mistakes"][0]["probability"] == max(p for is_spam, p in pairs if not is_spam)
    assert shlex.split(found["mistakes"][0]["command"])[-2] == "--spam"
    assert os.path.exists(shlex.split(found["mistakes"][0]["command"])[-1])
    assert found["advice"]["reject"] is None
    assert "too little ham" in found["advice"]["reason"]


def test_the_sites_samples_are_replayed_unchanged_and_a_mistake_can_be_relabelled(new_site, index):
    assert new_site.learn("--index", index) == (70, 72, 0, 0)
    before = snapshot(new_site.state)
    found = evaluated(new_site, "--every", "40")
    assert snapshot(new_site.state) == before
    by_index = evaluated(new_site, "--every", "40", "--index", index)
    assert found["thresholds"] == by_index["thresholds"]
    for mistake in found["mistakes"][:2]:
        assert HOSTILE in mistake["subject"]
        done = new_site.run("train", *shlex.split(mistake["command"])[2:])
        assert new_site.summary(done)["relabelled"] == 1
    assert new_site.learn() == (72, 70, 0, 0)
    assert "no sample has the id" in new_site.run("train", "--ham-sample", "0a", status=1).stderr


def test_compare_chooses_on_earlier_mail_and_reports_only_later_mail(new_site, index):
    found = evaluated(new_site, "--index", index, "--compare", "--warm-up", "22", "--every", "60")
    assert (found["first_scored"], found["spam"] + found["ham"]) == (83, 60)
    assert len(found["candidates"]) == 5
    assert found["classifier"] == found["candidates"][0]["name"]
    assert found["candidates"][0]["one_minus_auc"] == 0
    assert [each["label"] for each in found["mistakes"]] == ["ham", "ham"]


def test_what_cannot_be_replayed_is_named(new_site, index):
    assert "there are no samples" in new_site.run("evaluate", status=1).stderr
    for options, status, cause in (
        (["--warm-up", "142"], 1, "0 spam and 0 ham after a warm-up of 142"),
        (["--warm-up", "3"], 1, "the warm-up needs 5 spam"),
        (["--every", "0"], 2, "whole number above 0"),
        (["--tolerance", "5"], 2, "such as 0.001"),
        (["--html", "/missing/page.html"], 1, "its folder is missing"),
    ):
        assert cause in new_site.run("evaluate", "--index", index, *options, status=status).stderr


def test_the_page_needs_nothing_from_outside_and_subjects_stay_text(new_site, index):
    browser = shutil.which("chromium")
    if not browser:
        pytest.skip("Chromium is not installed")
    page = new_site.folder / "page.html"
    text = new_site.run("evaluate", "--index", index, "--every", "40", "--html", page).stdout
    assert f"\\x1b{HOSTILE}" in text
    assert page.stat().st_mode & 0o077 == 0
    # Without the page's own policy, which would hide a fault in the escaping.
    page.write_text(re.sub(r'<meta http-equiv="Content-Security.*', "", page.read_text()))
    options = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    options += ["--disable-component-update", f"--user-data-dir={new_site.folder}/browser"]
    options += [] if os.geteuid() else ["--no-sandbox"]
    command = [browser, *options, "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>spamd evaluation</title>" in dom
    assert dom.count("&lt;script&gt;") == 2
    assert re.findall(r"<script|<img|<\w+[^<>]*(?:src|href)=\"(?!data:)|url\(|@import", dom) == []
    assert dom.count("<svg") == 4
    assert dom.count("<circle") > 3
