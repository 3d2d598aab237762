"""`spamd train --watch`, and the corrections that it publishes."""

import os
import random
import re
import shlex
import shutil
import signal
import socket
import time

import pytest

from bench.maildirs import with_verdict
from spamd.demo.examples import example_mail
from spamd.state.files import run_lock, training_lock
from spamd.training.store.session import read_store
from tests.followers import await_model
from tests.site import HAM, MISSED_SPAM, NEXT_SPAM, SPAM, Site, wait_for
from tests.training.mail import forward, hop, letter

MAILDIRS = "vmail/*/*/Maildir"


@pytest.fixture
def office(site):
    site.listen("milter", "spamc")
    sources = {
        "spam": [f"{MAILDIRS}/.Junk"],
        "ham": [MAILDIRS],
        "reports": ["vmail/*/spam/Maildir"],
    }
    site.configure(training=sources, spamc={"tell": True})
    for user in ("one", "spam"):
        site.mailbox(user)
    site.train()
    site.serve()
    return site


def verdict(site, raw):
    return site.send(raw).headers["X-Spam-Verdict"]


def await_verdict(site, raw, name):
    wait_for(lambda: verdict(site, raw).startswith(name), site.watcher.log)


def report(site, user="one"):
    path = site.mailbox(user).deliver(with_verdict(MISSED_SPAM, 0.2), ".Junk")
    await_verdict(site, NEXT_SPAM, "spam")
    return path


@pytest.mark.parametrize("way", ["a new Junk folder", "a new user", "a forward", "spamc"])
def test_each_way_to_report_takes_effect_without_a_fit(office, spamc, way):
    fitted = office.score(SPAM)["model"]
    office.watch()
    if way == "a forward":
        office.mailbox("spam").deliver(hop(b"192.0.2.1", b"ESMTPSA") + forward(MISSED_SPAM))
    elif way == "spamc":
        spamc(MISSED_SPAM, "-L", "spam")
    else:
        report(office, "two" if way == "a new user" else "one")
    await_verdict(office, NEXT_SPAM, "spam")
    assert verdict(office, HAM).startswith("ham")
    assert office.send(NEXT_SPAM).headers["X-Spam-Probability"] in office.headers_for(NEXT_SPAM)[0]
    status = office.status()
    assert (status["watching"], status["model"]["corrections"]) == (True, 1)
    assert [path.name.partition("-")[2] for path in office.state.glob("models/*")] == [fitted]
    assert (office.state / "corrections").stat().st_size < 200_000


def test_explain_names_the_teacher_and_its_command_undoes_the_report(office):
    office.watch()
    report(office)
    output = office.run("explain", "-", given=MISSED_SPAM).stdout
    assert "this mailing: one@example.org moved it to Junk." in output
    command = shlex.split(re.search(r"To undo it: spamd (.*)", output)[1])
    assert "the sysadmin has given that mailing as ham" in office.run(*command).stdout
    assert verdict(office, MISSED_SPAM).startswith("ham")


def test_moving_it_back_undoes_a_report(office):
    office.watch()
    office.mailbox("one").move(report(office), "")
    await_verdict(office, NEXT_SPAM, "ham")


def test_rollback_drops_the_corrections_and_holds_new_ones(office):
    fitted = office.score(SPAM)["model"]
    office.watch()
    report(office)
    assert "with 1 correction  (published)" in office.run("rollback", "--list").stdout
    office.run("rollback")
    office.mailbox("one").deliver(NEXT_SPAM, ".Junk")
    wait_for(lambda: office.status()["stock"]["samples"]["spam"] == 52, office.watcher.log)
    assert verdict(office, NEXT_SPAM) == f"ham; model={fitted}"
    office.watcher.await_log("1 correction by one@example.org: a rollback holds publishing")
    assert "A rollback holds" in office.run("explain", "-", given=NEXT_SPAM).stdout
    office.train("--resume")
    assert verdict(office, NEXT_SPAM).startswith("spam")


def test_forget_takes_a_correction_back_and_leaves_no_trace(office):
    fitted = office.score(SPAM)["model"]
    office.watch()
    office.run("forget", report(office))
    assert verdict(office, NEXT_SPAM) == f"ham; model={fitted}"
    assert not (office.state / "corrections").exists()


@pytest.mark.parametrize(
    ("numbers", "logged"),
    [
        (range(1000, 1045), "with 45 corrections"),
        (range(1000, 1200), "Set aside: 200 corrections by rogue@example.org: so many at once"),
    ],
)
def test_reporting_ham_in_bulk_cannot_get_around_the_check(office, numbers, logged):
    office.watch()
    office.watcher.process.send_signal(signal.SIGSTOP)
    for number, example in enumerate(example_mail("ham", numbers)):
        raw = example.replace(b"Date: Mon, 05", b"Date: Mon, %02d" % (6 + number % 20))
        office.mailbox("rogue").deliver(with_verdict(raw, 0.01), ".Junk")
    office.watcher.process.send_signal(signal.SIGCONT)
    office.watcher.await_log(logged)
    report(office)
    for raw in example_mail("ham", range(100, 110)):
        assert verdict(office, raw).startswith("ham")


def test_corrections_that_would_flag_other_ham_are_set_aside(office):
    def note(number):
        """With no address in From, so that a near-copy is of no known sender or mailing."""
        words = bytes(random.Random(number).choices(b"abcdefghijklmnopqrstuvwxyz    ", k=900))
        return letter(number, sender=b"friend%d" % number) + words

    office.train("--ham", office.write("notes", [note(n) for n in range(40)]))
    office.watch()
    office.watcher.process.send_signal(signal.SIGSTOP)
    with read_store(office.state) as store:  # look-alikes of the guards would change nothing
        unguarded = store.labels.some_sure(90, is_spam=False)[::3]
        outlines = [store.samples.outline(each.sample) for each in unguarded]
    for number in set(map(int, re.findall(r"friend(\d+)", repr(outlines)))):
        office.mailbox("rogue").deliver(note(number) + b".", ".Junk")
    office.watcher.process.send_signal(signal.SIGCONT)
    office.watcher.await_log("corrections by rogue@example.org: they would change")
    assert "corrections." not in office.watcher.log()


def test_a_report_during_a_fit_is_not_lost(office):
    for raw in example_mail("ham", range(200, 3200)):
        office.mailbox("one").deliver(raw, "", time.time() - 9 * 86400)
    watcher = office.watch(settled=False)
    watcher.await_log("The samples are")
    (fit,) = watcher.children()
    wait_for(lambda: not training_lock(office.state).is_held(), watcher.log)
    with training_lock(office.state):
        os.kill(fit, signal.SIGSTOP)
    fitted = office.score(SPAM)["model"]
    report(office)
    assert len(list(office.state.glob(f"models/*{fitted}"))) == len(
        list(office.state.glob("models/*"))
    )
    os.kill(fit, signal.SIGCONT)
    wait_for(lambda: not watcher.children(), watcher.log)
    assert office.status()["model"]["ham_samples"] > 2000
    assert verdict(office, NEXT_SPAM).startswith("spam")


def test_reading_never_waits_for_the_trainer(office):
    with run_lock(office.state), training_lock(office.state):
        assert office.status()["training_now"]
        office.run(
            "explain",
            "--message-id",
            re.search(
                r"<\w+@.*>", example_mail("ham", range(1))[0].decode().partition("Message-ID")[2]
            )[0],
        )
        assert "warm-up" in office.run("evaluate", status=None).stderr


def test_kill_9_at_random_points_loses_no_event(office):
    box, chance = office.mailbox("one"), random.Random(1)
    office.configure(training=office.settings["training"] | {"min_samples": 9999})
    for turn in range(8):
        watcher = office.watch(settled=False)
        for number in range(100 * turn, 100 * turn + 100):
            box.move(box.deliver(with_verdict(letter(number), 0.1)), ".Junk" if number % 2 else "")
        time.sleep(chance.random() * (0.3 if turn % 2 else 2.4))
        watcher.kill()
    office.watch()
    assert office.status()["stock"]["samples"] == {
        "spam": 450,
        "ham": 50,
        "waiting": 400,
        "unused": 0,
    }


def test_a_full_disk_only_delays_a_report(office, small_disk):
    shutil.copytree(office.state, small_disk / "state")
    office.stop()
    office.state = small_disk / "state"
    office.configure(state_dir=str(office.state))
    office.serve()
    office.watch()
    with (small_disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(small_disk).free)
    office.mailbox("one").deliver(MISSED_SPAM, ".Junk")
    office.watcher.await_log("the disk is full")
    (small_disk / "filler").unlink()
    await_verdict(office, NEXT_SPAM, "spam")
    office.stop()


def test_followers_get_a_correction_without_the_whole_model(office, store, folder):
    office.configure(sharing=store.settings("publish"))
    office.watch()
    (folder / "mx2").mkdir()
    follower = Site(folder / "mx2")
    follower.configure(sharing=store.settings("follow"))
    try:
        follower.serve()
        await_model([follower], office.score(SPAM)["model"])
        report(office)
        await_model([follower], office.score(SPAM)["model"])
        assert follower.score(NEXT_SPAM) == office.score(NEXT_SPAM)
        assert follower.log().count("fetched model") == 1
    finally:
        follower.stop()


def test_damaged_corrections_leave_the_fitted_model_and_are_written_again(office):
    fitted = office.score(SPAM)["model"]
    office.watch()
    report(office)
    office.watcher.stop()
    assert "not watching" in office.run("status").stdout
    path = office.state / "corrections"
    path.write_bytes(path.read_bytes()[:-8])
    assert office.score(NEXT_SPAM)["model"] == fitted
    office.watch()
    assert office.score(NEXT_SPAM)["verdict"] == "spam"


def test_a_new_site_gets_its_first_model_without_waiting_for_the_next_run(new_site):
    new_site.configure(training={"spam": [f"{MAILDIRS}/.Junk"], "ham": [MAILDIRS]})
    for raw in example_mail("ham", range(50)):
        new_site.mailbox("one").deliver(raw)
    watcher = new_site.watch()
    for raw in example_mail("spam", range(50)):
        new_site.mailbox("one").deliver(raw, ".Junk")
    watcher.await_log("Published model")


def test_it_answers_to_systemd_runs_once_and_takes_its_configuration_on_sighup(office, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(office.folder / "notify"))
        manager.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", str(office.folder / "notify"))
        watcher = office.watch()
        assert [manager.recv(100) for _ in "12"] == [b"READY=1", b"WATCHDOG=1"]
    assert "is running" in office.run("train", "--watch", status=1).stderr
    office.configure(training={"spam": [str(office.write("more", [MISSED_SPAM]))]})
    watcher.process.send_signal(signal.SIGHUP)
    await_verdict(office, NEXT_SPAM, "spam")
    office.config.write_text("treshold: 1")
    watcher.process.send_signal(signal.SIGHUP)
    watcher.await_log("keeping the old configuration")
    assert watcher.stop() == 0
