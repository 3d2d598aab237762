"""spamd and its peers, each run as its users run it."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from string import Template

from bench.corpus import Entry, write_index
from bench.ports import free_port, is_listening

# What is measured runs on one core; the load generator and any helper share another.
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = CORES[0], CORES[-1]
_AS_NOBODY = [] if os.geteuid() else ["-u", "nobody"]


class Spamd:
    name = "spamd"

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.port, self.proxy_port, self.spamc_port, self.next_hop = (free_port() for _ in "1234")
        self._folder = folder
        self.config, self.state, self.log = (
            folder / name for name in ("spamd.yaml", "state", "log")
        )
        self.config.write_text(
            f"state_dir: state\nworkers: 1\nlisten:\n  milter: 127.0.0.1:{self.port}\n"
            f"  proxy: 127.0.0.1:{self.proxy_port}\n  spamc: 127.0.0.1:{self.spamc_port}\n"
            f"proxy:\n  next_hop: 127.0.0.1:{self.next_hop}\n"
        )

    def learn(self, entries: Sequence[Entry]) -> None:
        # Generated mail has arbitrary labels, and rightly fails the check. That still runs.
        index = write_index(entries, self._folder / "index")
        _run(self.command("train", "--force", "--index", index))

    def score(self, entries: Sequence[Entry]) -> list[float]:
        index = write_index(entries, self._folder / "index")
        lines = _run(self.command("score", "--json", "--index", index))
        return [json.loads(line)["log_odds"] for line in lines]

    def time_scoring(self, entries: Sequence[Entry]) -> float:
        index = write_index(entries, self._folder / "index")
        return _timed(self.command("score", "--index", index), "", len(entries))

    @contextmanager
    def serving(self, prefix: Sequence[str] = ()) -> Iterator[int]:
        """Gives the worker's process id."""
        log = self.log
        log.write_text("")
        with _server([*prefix, *self.command("serve")], SERVER_CORE, log) as pid:
            _await_port(self.spamc_port, log)
            with socket.create_connection(("127.0.0.1", self.proxy_port)) as client:
                client.recv(1)  # the worker's greeting
            yield int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        if "unscored" in log.read_text():
            raise RuntimeError("spamd has left mail unscored")

    def command(self, name: str, *arguments: object) -> list[object]:
        return [sys.executable, "-m", "spamd", name, "-c", self.config, *arguments]


class Bogofilter:
    name = "bogofilter"
    cutoff = 0.99  # its default spam_cutoff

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


class SpamAssassin:
    """Its daemon, with one child and Bayes alone."""

    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self._folder = folder
        for name in ("rules", "site", "bayes"):
            (folder / name).mkdir(parents=True)
        (folder / "bayes").chmod(0o777)
        template = Template(Path(__file__).with_name("spamassassin.cf").read_text())
        (folder / "rules/bayes.cf").write_text(template.substitute(folder=folder))
        self._options = ["-L", f"--configpath={folder}/rules", f"--siteconfigpath={folder}/site"]

    def learn(self, entries: Sequence[Entry]) -> None:
        for is_spam, option in ((True, "--spam"), (False, "--ham")):
            listing = self._folder / "paths"
            if listing.write_text(_paths([entry for entry in entries if entry.is_spam == is_spam])):
                _run(["sa-learn", *self._options, "-p", os.devnull, option, "-f", listing])

    def score(self, entries: Sequence[Entry]) -> list[float]:
        script = Path(__file__).with_name("spamassassin-bayes.pl")
        command = ["perl", script, self._folder / "rules", self._folder / "site"]
        return list(map(float, _run(command, _paths(entries))))

    @contextmanager
    def serving(self) -> Iterator[None]:
        log = self._folder / "log"
        command = ["/usr/sbin/spamd", *self._options, f"--listen=127.0.0.1:{self.port}", "-x"]
        command += ["--max-children=1", "--max-conn-per-child=1000000", "--syslog=stderr"]
        with _server([*command, *_AS_NOBODY], SERVER_CORE, log):
            _await_port(self.port, log)
            yield
        if "BAYES_SPAM" not in log.read_text():
            raise RuntimeError("SpamAssassin has not used its Bayes classifier")


@contextmanager
def smtp_sink(port: int) -> Iterator[None]:
    """Postfix's server that takes all mail and keeps none."""
    command = ["smtp-sink", *_AS_NOBODY, "-m", 1000, f"127.0.0.1:{port}", 1000]
    with _server(command, CLIENT_CORE, Path(os.devnull)):
        _await_port(port, Path(os.devnull))
        yield


@contextmanager
def stock_proxy(next_hop: int) -> Iterator[int]:
    """Gives its port. It answers 250 whatever happens, so only its log can show a failure."""
    port = free_port()
    command = [sys.executable, Path(__file__).with_name("stock_proxy.py"), port, next_hop]
    with tempfile.NamedTemporaryFile() as log:
        with _server(command, SERVER_CORE, Path(log.name)):
            _await_port(port, Path(log.name))
            yield port
        if faults := log.read(2000):
            raise RuntimeError(f"aiosmtpd's proxy has failed: {faults!r}")


@contextmanager
def bare_milter(name: str) -> Iterator[int]:
    """Gives its port."""
    port = free_port()
    with bare_milter_at(name, port) as log:
        _await_port(port, log)
        yield port


@contextmanager
def bare_milter_at(name: str, place: object) -> Iterator[Path]:
    """Gives its log."""
    command = [sys.executable, Path(__file__).with_name("bare_milters.py"), name, place]
    with tempfile.NamedTemporaryFile() as log, _server(command, SERVER_CORE, Path(log.name)):
        yield Path(log.name)


def _paths(entries: Sequence[Entry]) -> str:
    return "".join(f"{entry.path}\n" for entry in entries)


def use_all_cores() -> None:
    """For a process that times nothing. What it starts is then not pinned either."""
    os.sched_setaffinity(0, CORES)


@contextmanager
def on_all_cores() -> Iterator[None]:
    before = os.sched_getaffinity(0)
    use_all_cores()
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def pinned(command: Sequence[object], core: int) -> list[str]:
    pin = ["taskset", "--cpu-list", core] if len(os.sched_getaffinity(0)) == 1 else []
    return list(map(str, (*pin, *command)))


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
def _server(command: Sequence[object], core: int, log: Path) -> Iterator[int]:
    with (
        log.open("ab") as output,
        subprocess.Popen(pinned(command, core), stdout=output, stderr=output) as server,
    ):
        try:
            yield server.pid
        finally:
            server.terminate()


def _await_port(port: int, log: Path) -> None:
    for _ in range(300):
        if is_listening(port):
            return
        time.sleep(0.1)
    raise RuntimeError(f"nothing listens on port {port}:\n{log.read_text()}")
