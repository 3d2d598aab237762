"""The three filters behind one interface, each run as its users run it."""

import http.client
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from string import Template

from bench.corpus import Entry, write_index
from bench.ports import free_port, is_listening

# What is measured runs on one core; the load generator and rspamd's Redis share another.
SERVER_CORE, *_others = sorted(os.sched_getaffinity(0))
CLIENT_CORE = _others[-1] if _others else SERVER_CORE


class Spamd:
    name = "spamd"

    def __init__(self, folder: Path, classifier: str = "weighted") -> None:
        folder.mkdir()
        self.port = free_port()
        self._folder = folder
        self._config = folder / "spamd.yaml"
        self._config.write_text(
            f"state_dir: state\nworkers: 1\nlisten:\n  milter: 127.0.0.1:{self.port}\n"
            f"training:\n  classifier: {classifier}\n"
        )

    def learn(self, entries: Sequence[Entry]) -> None:
        # Generated mail has arbitrary labels, and rightly fails the check. That still runs.
        index = write_index(entries, self._folder / "index")
        _run(self._command("train", "--force", "--index", index))

    def score(self, entries: Sequence[Entry]) -> list[float]:
        index = write_index(entries, self._folder / "index")
        lines = _run(self._command("score", "--json", "--index", index))
        return [json.loads(line)["log_odds"] for line in lines]

    def time_scoring(self, entries: Sequence[Entry]) -> float:
        index = write_index(entries, self._folder / "index")
        return _timed(self._command("score", "--index", index), "", len(entries))

    @contextmanager
    def serving(self) -> Iterator[None]:
        with _server(self._command("serve"), SERVER_CORE, self._folder / "log"):
            _await_port(self.port, self._folder / "log")
            yield

    def _command(self, name: str, *arguments: object) -> list[object]:
        return [sys.executable, "-m", "spamd", name, "-c", self._config, *arguments]


class Bogofilter:
    name = "bogofilter"

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._command: list[object] = ["bogofilter", "-C", "-d", folder, "-b"]

    def learn(self, entries: Sequence[Entry]) -> None:
        for is_spam, option in ((True, "-s"), (False, "-n")):
            if paths := _paths([entry for entry in entries if entry.is_spam == is_spam]):
                _run([*self._command, option], paths)

    def score(self, entries: Sequence[Entry]) -> list[float]:
        lines = _run([*self._command, "-e", "-TT"], _paths(entries))
        return [float(line.split()[-1]) for line in lines]

    def time_scoring(self, entries: Sequence[Entry]) -> float:
        return _timed([*self._command, "-e", "-T"], _paths(entries), len(entries))


class Rspamd:
    """It learns and scores only while `serving`."""

    name = "rspamd"

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.port, self._controller = free_port(), free_port()
        self._folder = folder
        template = Template(Path(__file__).with_name("rspamd.conf").read_text())
        (folder / "empty.lua").touch()
        (folder / "rspamd.conf").write_text(
            template.substitute(
                folder=folder, milter=self.port, controller=self._controller, dns=free_port()
            )
        )

    def learn(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._post("/learnspam" if entry.is_spam else "/learnham", entry)

    def score(self, entries: Sequence[Entry]) -> list[float]:
        return [json.loads(self._post("/checkv2", entry)).get("score", 0) for entry in entries]

    @contextmanager
    def serving(self) -> Iterator[None]:
        folder = self._folder
        redis = ["redis-server", "--port", 0, "--unixsocket", folder / "redis", "--save", ""]
        rspamd = ["rspamd", "--no-fork", "--insecure", "--config", folder / "rspamd.conf"]
        rspamd += [f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR")]
        with (
            _server([*redis, "--dir", folder], CLIENT_CORE, folder / "redis.log"),
            _server(rspamd, SERVER_CORE, folder / "log"),
        ):
            for port in (self._controller, self.port):
                _await_port(port, folder / "log")
            yield

    def _post(self, path: str, entry: Entry) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self._controller, timeout=60)
        try:
            connection.request("POST", path, entry.path.read_bytes())
            return connection.getresponse().read()
        finally:
            connection.close()


def _paths(entries: Sequence[Entry]) -> str:
    return "".join(f"{entry.path}\n" for entry in entries)


def pinned(command: Sequence[object], core: int) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


def _run(command: Sequence[object], given: str = "") -> list[str]:
    on_core = pinned(command, SERVER_CORE)
    done = subprocess.run(on_core, input=given, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()


def _timed(command: Sequence[object], given: str, results: int) -> float:
    start = time.perf_counter()
    lines = _run(command, given)
    if len(lines) != results:
        raise RuntimeError(f"{command[0]} gave {len(lines)} results for {results} messages")
    return time.perf_counter() - start


@contextmanager
def _server(command: Sequence[object], core: int, log: Path) -> Iterator[None]:
    with (
        log.open("ab") as output,
        subprocess.Popen(pinned(command, core), stdout=output, stderr=output) as server,
    ):
        try:
            yield
        finally:
            server.terminate()


def _await_port(port: int, log: Path) -> None:
    for _ in range(300):
        if is_listening(port):
            return
        time.sleep(0.1)
    raise RuntimeError(f"nothing listens on port {port}:\n{log.read_text()}")
