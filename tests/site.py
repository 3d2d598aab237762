"""An installation of spamd in a folder, driven through its real commands."""

import json
import os
import re
import signal
import smtplib
import socket
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from unittest.mock import patch

import numpy as np
from msgspec.structs import astuple
from xxhash import xxh3_64_digest

from bench.maildirs import Mailbox
from bench.ports import free_port
from spamd.classify.table import Table
from spamd.demo.examples import example_mail
from spamd.filtering.submission import Envelope
from spamd.protocols.milter.client import MilterClient
from spamd.state.models import load_model, publish_model
from spamd.state.record import read_record
from spamd.training.store.session import read_store

ROOT = Path(__file__).parent.parent
ENVELOPE = Envelope(
    "4F3A21", "mx.example.net", "192.0.2.1", "", "from@example.net", ("to@example.org",)
)
(HAM,) = example_mail("ham", range(100, 101))
(SPAM,) = example_mail("spam", range(100, 101))
MISSED_SPAM, NEXT_SPAM = example_mail("campaign", range(2))
FORGED = (
    b"X-Spam-Probability: 0.0000\nx-spam-verdict: ham;\n\tmodel=forged\nX-Spam-Flag: NO\n"
    b"X-SPAM-PROBABILITY : 0.0001\nX-Spam-Verdict:\nX-Spam-Probability:0.0002\n"
)
AWKWARD_HAM = (
    b"X-Tight:no space\nX-Wide:   three spaces \nX-Folded: one\n\ttwo\n  three\nX-Empty:\n"
    b"X-Latin: caf\xe9\nX-Long: " + b"\n ".join([b"w" * 70] * 1200) + b"\n" + HAM
) + (b".\n..dots\nFrom here\n\xff\xfe 8-bit \n" + b"A line in a body of many chunks.\n" * 5000)


def ours(raw):
    header = raw.replace(b"\r\n", b"\n").partition(b"\n\n")[0].decode("latin-1")
    return re.findall(r"(?im)^x-spam-(?:probability|verdict)\b.*", header)


def on_the_wire(raw):
    return raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def snippet(name, changes):
    """A file that the docs tell users to paste, with a test's own ports."""
    text = (ROOT / "config" / name).read_text()
    assert all(old in text for old in changes)
    return re.sub("|".join(map(re.escape, changes)), lambda old: str(changes[old[0]]), text)


def wait_for(condition, what, seconds=30):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, f"timed out waiting for {what()}"
        time.sleep(0.01)
    return result


def snapshot(folder, *parents):
    """Name, mode and content of all below the folder, or only in subfolders of these names."""
    return {
        path: (path.stat().st_mode, path.is_file() and xxh3_64_digest(path.read_bytes()))
        for path in folder.rglob("*")
        if not parents or path.parent.name in parents
    }


class Watcher:
    def __init__(self, command, log):
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, process_group=0)

    def log(self):
        text = self._log.read_text()
        assert "Traceback" not in text, text
        return text

    def await_log(self, text):
        wait_for(lambda: text in self.log(), lambda: f"{text!r} in:\n{self.log()}")

    def children(self):
        return children_of(self.process.pid)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def children_of(pid):
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def spoilt(model):
    weights = np.full(len(model.table.weights), np.nan, np.float32).data
    return replace(model, table=Table(weights, model.table.spam, model.table.ham))


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.state = folder / "state"
        self.config = folder / "spamd.yaml"
        self.port, self.proxy_port, self.spamc_port = free_port(), free_port(), free_port()
        self.metrics_port = free_port()
        self.daemon = self.watcher = None
        self.settings = {}
        self.configure(state_dir="state", workers=1, listen={"milter": f"127.0.0.1:{self.port}"})

    def configure(self, **settings):
        self.settings |= settings
        self.config.write_text(json.dumps(self.settings, indent=1))

    def listen(self, *names, **proxy):
        ports = {"milter": self.port, "proxy": self.proxy_port, "spamc": self.spamc_port}
        ports["metrics"] = self.metrics_port
        self.configure(listen={name: f"127.0.0.1:{ports[name]}" for name in names}, proxy=proxy)

    def command(self, name, *arguments, days=0):
        """With `days`, it runs that much later."""
        program = [ROOT / "bench/clock.py", str(days * 86400)] if days else ["-m", "spamd"]
        return [sys.executable, *program, name, "-c", self.config, *arguments]

    def run(self, *arguments, status=0, given=b"", days=0, prefix=()):
        command = [*prefix, *self.command(*arguments, days=days)]
        done = subprocess.run(command, input=given, capture_output=True, timeout=300, check=False)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr
        assert status in (None, done.returncode), done.stderr + done.stdout
        return done

    def write(self, name, messages):
        folder = self.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        for number, raw in enumerate(messages):
            (folder / f"{number:04}").write_bytes(raw)
        return folder

    def mailbox(self, user):
        return Mailbox(self.folder / "vmail/example.org" / user / "Maildir")

    def train(self, *arguments, **options):
        """Returns the id of the model."""
        output = self.run("train", *arguments, **options).stdout
        return re.search(r"(?:Published|Nothing has changed, so) model (\w+)", output)[1]

    def learn(self, *arguments, **options):
        """Trains, and returns how many samples are spam, ham, waiting and unused."""
        self.run("train", *arguments, **options)
        return astuple(read_record(self.state).stock.samples)

    @staticmethod
    def summary(done):
        """What `train` has printed, summed over the sources."""
        rows = re.findall(r"(?m)^ +(\d+) +(\d+) +(\d+) +(\d+)  ", done.stdout.replace(",", ""))
        totals = (sum(map(int, column)) for column in zip(*rows, strict=True))
        return dict(zip(("new", "relabelled", "known", "skipped"), totals, strict=True))

    def status(self, status=0, **options):
        return json.loads(self.run("status", "--json", status=status, **options).stdout)

    def learn_examples(self):
        spam, ham = (self.write(kind, example_mail(kind, range(50))) for kind in ("spam", "ham"))
        return self.train("--spam", spam, "--ham", ham)

    def spoil_model(self):
        """No message can make scoring fail, so this publishes a model whose sums are no numbers."""
        with patch("numpy.isfinite"):
            publish_model(spoilt(load_model(self.state)), self.state, 1)

    def report(self, raw):
        return self.train("--spam", self.write("reported", [raw]))

    def scores(self, *arguments, given=b""):
        lines = self.run("score", "--json", *arguments, given=given).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def score(self, raw):
        return self.scores("-", given=raw)[0]

    def headers_for(self, raw):
        """What `ours` must find in the message once it has passed."""
        score = self.score(raw)
        return [
            f"X-Spam-Probability: {score['probability']:.4f}",
            f"X-Spam-Verdict: {score['verdict']}; model={score['model']}",
        ]

    def start(self, prefix=(), **options):
        with (self.folder / "log").open("wb") as log:
            command = [*prefix, *self.command("serve")]
            self.daemon = subprocess.Popen(command, **{"stderr": log, **options}, process_group=0)

    def serve(self, **options):
        self.start(**options)
        self.await_log("ready:")

    def watch(self, *, settled=True):
        """Starts `train --watch`. Once it has settled, its first whole run is over."""
        self.watcher = watcher = Watcher(self.command("train", "--watch"), self.folder / "watched")
        watcher.await_log("The samples are" if settled else "Watching")
        wait_for(lambda: not (settled and watcher.children()), watcher.log, 300)
        return watcher

    def await_events(self, count):
        def recorded():
            with read_store(self.state) as store:
                return store.events.latest_id()

        wait_for(lambda: recorded() >= count, recorded)

    def check(self, *topics, **options):
        """What `spamd check` finds at each level, with the remedies."""
        done = self.run("check", "--json", *topics, status=None, **options)
        found = {"ok": [], "note": [], "failed": []}
        for each in map(json.loads, done.stdout.splitlines()):
            assert each["remedy"] or each["level"] == "ok"
            found[each["level"]].append(f"{each['text']} | {each['remedy']}")
        assert done.returncode == bool(found["failed"]), done.stderr
        return {level: "\n".join(lines) for level, lines in found.items()}

    def get(self, path):
        with closing(HTTPConnection("127.0.0.1", self.metrics_port, 30)) as client:
            client.request("GET", path)
            response = client.getresponse()
            return response.status, response.read().decode()

    def metrics(self):
        lines = (line.rpartition(" ") for line in self.get("/metrics")[1].splitlines())
        return {
            name.removeprefix("spamd_"): float(value) for name, _, value in lines if name[0] != "#"
        }

    def stop(self):
        if self.watcher:
            self.watcher.kill()
        if self.daemon and self.daemon.poll() is None:
            os.killpg(self.daemon.pid, signal.SIGKILL)
            self.daemon.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def await_log(self, text, count=1):
        wait_for(lambda: self.log().count(text) >= count, lambda: f"{text!r} in:\n{self.log()}")

    def reload(self):
        count = self.log().count("reloaded:")
        self.daemon.send_signal(signal.SIGHUP)
        self.await_log("reloaded:", count + 1)

    def workers(self):
        return children_of(self.daemon.pid)

    def connect(self):
        address = self.settings["listen"]["milter"]
        if not address.startswith("unix:"):
            return socket.create_connection(("127.0.0.1", self.port), timeout=30)
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(30)
        connection.connect(address.removeprefix("unix:"))
        return connection

    def milter(self):
        return MilterClient(self.connect())

    def send(self, raw, envelope=ENVELOPE):
        with self.milter() as milter:
            return milter.send(raw, envelope)

    def smtp(self, **options):
        """A client of the proxy."""
        client = smtplib.SMTP("127.0.0.1", self.proxy_port, "mx.example.org", 30, **options)
        client.ehlo()
        return client

    def ask(self, request, **options):
        """Sends bytes to the spamc listener as its clients do, and returns the reply."""
        with socket.create_connection(("127.0.0.1", self.spamc_port), 30, **options) as connection:
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            return connection.makefile("rb").read()
