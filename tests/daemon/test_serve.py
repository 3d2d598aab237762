"""The real daemon, with a milter client in place of the mail server."""

import gzip
import os
import re
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from bench.ports import free_port, is_listening
from spamd.mailboxes.index import read_index
from spamd.protocols.milter.client import session_writes
from tests.site import ENVELOPE, HAM, MISSED_SPAM, SPAM, wait_for


def verdict(outcome):
    return outcome.headers["X-Spam-Verdict"]


def use_unix_socket(site):
    site.configure(listen={"milter": f"unix:{site.folder}/milter"})
    return site.folder / "milter"


def test_mail_passes_unscored_until_the_first_model(new_site):
    new_site.serve()
    assert new_site.send(SPAM).headers == {"X-Spam-Verdict": "unscored; reason=no-model"}
    assert "mail passes unscored" in new_site.log()
    model = new_site.learn_examples()
    new_site.reload()
    assert verdict(new_site.send(SPAM)) == f"spam; model={model}"


def test_one_log_line_a_message_which_a_sender_cannot_forge(site):
    site.serve()
    site.send(HAM)
    hostile = replace(ENVELOPE, sender="a\nb verdict=ham\x1b[2J", recipients=("c",) * 500)
    site.send(b"Message-ID: <\xff\r\n verdict=ham>\n" + SPAM, hostile)
    site.await_log("time=", 2)
    _, plain, forged = site.log().splitlines()
    assert re.search(
        r": 4F3A21: client=mx.example.net\[192.0.2.1\] from=<from@example.net> to=<to@example.org> "
        r"message-id=<\w+@\S+> probability=0\.\d{4} verdict=ham model=\w{12} action=accept "
        r"time=[\d.]+ms$",
        plain,
    )
    assert forged.isprintable()
    assert re.findall(r" verdict=(\w+)", forged) == ["spam"]
    assert ",+480 " in forged


def test_reloads_under_load_drop_nothing_and_reach_every_worker(site):
    site.configure(workers=3)
    site.serve()
    workers, done = site.workers(), False

    def keep_sending():
        with site.milter() as milter:
            seen = {verdict(milter.send(HAM, ENVELOPE))}
            while not done:
                seen.add(verdict(milter.send(HAM, ENVELOPE)))
            return seen, verdict(milter.send(HAM, ENVELOPE))

    with ThreadPoolExecutor() as threads:
        senders = [threads.submit(keep_sending) for _ in range(4)]
        try:
            model = site.report(MISSED_SPAM)
            for _ in range(3):
                site.reload()
        finally:
            done = True
    for sender in senders:
        seen, last = sender.result()
        assert all(each.startswith("ham;") for each in seen)
        assert last == f"ham; model={model}"
    assert site.workers() == workers
    assert len(workers) == 3
    for pid in (site.daemon.pid, *workers):  # the old models are let go
        assert Path(f"/proc/{pid}/maps").read_text().count("spamd-model") == 1


def test_bad_configuration_keeps_the_old_one_but_lets_a_new_model_in(site):
    site.configure(thresholds={"reject": 0.99})
    site.serve()
    model = site.report(MISSED_SPAM)
    site.config.write_text("thresholds:\n  rejekt: 1\n")
    site.reload()
    assert f'{site.config}:2: unknown setting "thresholds.rejekt"' in site.log()
    assert site.send(SPAM).refusal == "550 5.7.1 Message refused as spam"
    assert verdict(site.send(HAM)) == f"ham; model={model}"


def test_new_settings_apply_and_those_that_need_a_restart_are_named(site):
    site.serve()
    site.configure(
        thresholds={"reject": 0.99}, workers=2, listen={"milter": f"[::1]:{free_port()}"}
    )
    site.reload()
    assert site.send(SPAM).refusal
    assert f"tag=0.95 reject=0.99 configuration={site.config}" in site.log()
    assert re.findall(r"(\S+) needs a restart", site.log()) == ["workers", "listen.milter"]


def test_model_overwritten_in_place_harms_neither_old_workers_nor_new(site):
    site.serve()
    before = site.send(SPAM)
    (site.state / "model").write_bytes(b"junk")
    assert site.send(SPAM) == before
    site.reload()
    assert re.search(r"keeping model \w+: .*is not a spamd model", site.log())
    (worker,) = site.workers()
    os.kill(worker, signal.SIGKILL)
    site.await_log(f"worker {worker} was killed by signal 9")
    assert site.send(SPAM) == before


def test_sighup_to_the_whole_process_group_is_one_reload(site):
    site.serve()
    with site.milter() as milter:
        os.killpg(site.daemon.pid, signal.SIGHUP)
        site.await_log("reloaded:")
        assert verdict(milter.send(HAM, ENVELOPE)).startswith("ham;")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_closes_idle_connections_and_finishes_messages(site, number):
    site.serve()
    with site.connect() as idle, site.milter() as milter:
        first, last = session_writes(milter.flags, SPAM, ENVELOPE)
        milter.exchange(first)
        os.killpg(site.daemon.pid, number)
        assert idle.recv(1) == b""
        assert site.daemon.poll() is None
        assert verdict(milter.exchange(last)).startswith("spam;")
    assert site.daemon.wait(30) == 0
    assert "error" not in site.log()


def test_a_message_that_never_ends_does_not_hold_up_the_stop(site):
    site.configure(stop_timeout=0.2)
    site.serve()
    with site.milter() as milter:
        milter.exchange(session_writes(milter.flags, SPAM, ENVELOPE)[0])
        site.daemon.terminate()
        assert site.daemon.wait(30) == 0
    assert "still unfinished" in site.log()


def test_workers_do_not_outlive_a_killed_supervisor(site):
    site.configure(workers=2)
    site.serve()
    site.send(HAM)
    site.daemon.kill()
    wait_for(lambda: not is_listening(site.port), lambda: "the workers to leave")


def test_silent_and_broken_peers_are_dropped_alone(site):
    site.configure(milter={"idle_timeout": 1})
    site.serve()
    with site.connect() as silent, site.connect() as broken:
        broken.sendall(b"EHLO example.net\r\n")
        assert verdict(site.send(HAM)).startswith("ham;")
        assert broken.recv(1) == silent.recv(1) == b""
    assert re.search(r"milter 127.0.0.1:\d+: packet of [\d,]+ bytes", site.log())
    assert "silent for over the limit of 1 seconds" in site.log()


def test_unix_socket_is_private_replaces_a_stale_one_and_is_removed(site):
    path = use_unix_socket(site)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    site.serve()
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    assert "another program is listening" in site.run("serve", status=1).stderr
    site.send(HAM)
    (worker,) = site.workers()
    os.kill(worker, signal.SIGTERM)
    site.await_log(f"worker {worker} exited")
    assert verdict(site.send(HAM)).startswith("ham;")
    site.daemon.terminate()
    assert site.daemon.wait(30) == 0
    assert not path.exists()


def test_an_address_that_cannot_be_had_is_a_clear_failure(site):
    with socket.create_server(("127.0.0.1", site.port)):
        assert f":{site.port}: Address already in use" in site.run("serve", status=1).stderr
    path = use_unix_socket(site)
    path.write_text("precious")
    assert "no socket" in site.run("serve", status=1).stderr
    assert path.read_text() == "precious"


def test_mail_over_the_scan_limit_gets_the_score_of_its_file(site):
    site.configure(scan={"limit_mib": 1})
    site.serve()
    raw = MISSED_SPAM + b"".join(b"%d\n\n" % number for number in range(600_000))
    assert site.send(raw).headers["X-Spam-Probability"] == f"{site.score(raw)['probability']:.4f}"


def test_corpora_by_concurrent_milter_connections_equal_spamd_score(site, corpora):
    paths = [path for _, path in read_index(str(corpora / "spamassassin/index"))]
    paths += map(str, corpora.glob("mail-format-samples/*/*.eml"))
    (site.folder / "index").write_text("".join(f"ham {path}\n" for path in paths))
    expected = [f"{s['probability']:.4f}" for s in site.scores("--index", site.folder / "index")]
    site.serve()
    with ThreadPoolExecutor(8) as threads:
        outcomes = threads.map(lambda path: site.send(Path(path).read_bytes()), paths)
    assert [outcome.headers["X-Spam-Probability"] for outcome in outcomes] == expected


def test_a_new_model_does_not_apply_a_half_edited_configuration(site):
    site.serve()
    site.configure(thresholds={"tag": 0.9, "reject": 0.9})
    model = site.report(MISSED_SPAM)
    assert site.send(SPAM).headers["X-Spam-Verdict"] == f"spam; model={model}"
    output = site.run("status").stdout
    assert "Verdicts: tag at 0.9, reject at 0.9" in output
    assert "the daemon has other thresholds: tag at 0.95, never reject" in output
    site.reload()
    assert site.send(SPAM).refusal


def test_a_python_without_memfd_create_and_pidfd_open_serves_and_reloads(site, monkeypatch):
    (site.folder / "sitecustomize.py").write_text("import os\ndel os.memfd_create, os.pidfd_open\n")
    monkeypatch.setenv("PYTHONPATH", str(site.folder))
    site.serve()
    model = site.report(MISSED_SPAM)
    site.mailbox("one").deliver(gzip.compress(SPAM))
    assert site.scores(site.mailbox("one").root)[0]["verdict"] == "spam"
    assert site.send(SPAM).headers["X-Spam-Verdict"] == f"spam; model={model}"
