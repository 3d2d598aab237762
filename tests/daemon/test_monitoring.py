"""Metrics, health, the forms of the log, and workers that hang."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from tests.site import ENVELOPE, HAM, ROOT, SPAM, wait_for

needs_promtool = pytest.mark.skipif(
    not shutil.which("promtool"), reason="promtool is not installed"
)


def test_metrics_are_summed_over_workers_and_outlive_them(site):
    site.listen("milter", "spamc", "metrics")
    site.configure(
        spamc={"tell": True}, workers=3, thresholds={"reject_for": {"strict.example": 0.95}}
    )
    site.serve()
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(site.send, [HAM] * 40 + [SPAM] * 20))
    site.send(SPAM, replace(ENVELOPE, recipients=("a@strict.example",)))
    site.send(SPAM, replace(ENVELOPE, login="alice"))
    site.ask(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%s" % (len(HAM), HAM))
    for pid in site.workers():
        os.kill(pid, signal.SIGKILL)
    site.await_log("starting another", 4)
    site.reload()
    site.config.write_text("nonsense")
    site.reload()
    expected = {
        'messages_total{listener="milter",verdict="ham"}': 40,
        'messages_total{listener="milter",verdict="spam"}': 20,
        'messages_total{listener="milter",verdict="reject"}': 1,
        'messages_total{listener="spamc",verdict="ham"}': 1,
        'unscored_total{reason="authenticated"}': 1,
        'verdict_seconds_count{listener="milter"}': 62,
        'probability_bucket{le="0.5"}': 41,
        'probability_bucket{le="+Inf"}': 62,
        'reloads_total{result="ok"}': 1,
        'reloads_total{result="failed"}': 1,
        "last_reload_failed": 1,
        "worker_restarts_total": 4,
        "workers": 3,
        'training_last_result{result="published"}': 1,
        'training_samples{label="spam"}': 50,
    }
    metrics = site.metrics()
    assert {name: metrics[name] for name in expected} == expected
    assert 0 < metrics["model_age_seconds"] < 3600


def test_a_daemon_is_healthy_without_a_model_and_ready_only_with_one(new_site):
    new_site.listen("milter", "metrics")
    new_site.serve()
    wait_for(lambda: new_site.get("/health")[0] == 200, new_site.log)
    assert new_site.get("/ready") == (503, "there is no model; mail passes unscored\n")
    assert new_site.get("/other")[0] == 404
    new_site.learn_examples()
    with socket.create_connection(("127.0.0.1", new_site.metrics_port)):  # one that says nothing
        assert new_site.get("/ready") == (200, "ok\n")
    new_site.configure(metrics={"clients": ["192.0.2.1"]})
    new_site.reload()
    with pytest.raises(ConnectionError):
        new_site.get("/metrics")


def test_a_worker_that_hangs_is_replaced_and_waiting_mail_is_scored(site):
    site.configure(scan={"timeout": 0.5})
    site.serve()
    (worker,) = site.workers()
    os.kill(worker, signal.SIGSTOP)
    assert site.send(HAM).headers["X-Spam-Verdict"].startswith("ham")
    assert f"worker {worker} has hung for 6 seconds; killing it" in site.log()


@needs_promtool
def test_promtool_accepts_the_metrics_and_the_rules_use_only_those(site):
    site.listen("milter", "metrics")
    site.configure(training={"spam": ["junk"]})
    site.serve()
    page = site.get("/metrics")[1]
    subprocess.run(["promtool", "check", "metrics"], input=page.encode(), check=True)
    used = set(re.findall(r"spamd_\w+", (ROOT / "deploy/alerts.yaml").read_text()))
    assert used - set(re.findall(r"(?m)^\w+", page)) == {"spamd_store_up"}  # only a follower has it
    documented = set(re.findall(r"spamd_\w+", (ROOT / "docs/monitoring.md").read_text()))
    assert documented - {"spamd_store_up"} == set(re.findall(r"# TYPE (\w+)", page))


@needs_promtool
def test_alerts_fire_when_they_should():
    subprocess.run(
        ["promtool", "check", "rules", "--lint=all", ROOT / "deploy/alerts.yaml"], check=True
    )
    subprocess.run(
        ["promtool", "test", "rules", ROOT / "tests/deploy/alerts-test.yaml"], check=True
    )


def test_json_log_has_one_object_a_line_which_a_sender_cannot_break(site):
    site.configure(log={"format": "json"})
    site.serve()
    site.send(SPAM, replace(ENVELOPE, sender='a"\n,"verdict":"ham\x1b'))
    site.await_log('"event":"message"')
    ready, message = map(json.loads, site.log().splitlines())
    assert (ready["level"], ready["text"][:6]) == ("info", "ready:")
    assert (message["queue_id"], message["to"]) == ("4F3A21", ["to@example.org"])
    assert (message["verdict"], message["action"]) == ("spam", "accept")
    assert message["probability"] == site.score(SPAM)["probability"]
    assert message["from"].isprintable()


def test_under_journald_lines_have_priorities_and_no_dates(new_site):
    log = new_site.folder / "log"
    log.touch()
    stream = f"{log.stat().st_dev}:{log.stat().st_ino}"
    new_site.serve(env=os.environ | {"JOURNAL_STREAM": stream})
    warning, ready = new_site.log().splitlines()
    assert warning.startswith("<4>warning: mail passes unscored")
    assert ready.startswith("ready: ")


def test_a_log_reader_that_stops_holds_up_no_mail(site):
    site.listen("milter", "metrics")
    site.start(stderr=subprocess.PIPE)
    with site.daemon.stderr as log:
        assert b"ready:" in log.readline()
        with site.milter() as milter:
            for _ in range(600):
                assert milter.send(HAM, ENVELOPE).headers
            lost = site.metrics()["log_lines_lost_total"]
            assert 0 < lost < 600
            for _ in range(600 - int(lost)):
                assert b"verdict=ham" in log.readline()
            milter.send(HAM, ENVELOPE)
            assert b"%d lines of this log were lost" % lost in log.readline()
