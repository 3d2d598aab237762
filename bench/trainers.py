"""The trainers of the simulated site: the release on its timer, and today's watcher."""

import io
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from bench.maildirs import Mailbox
from spamd.cli.training_run import Order, train_once
from spamd.cli.watch import take_in
from spamd.config.load import load_settings
from spamd.filtering.filter import Filter
from spamd.mailboxes.imap import Connections
from spamd.mailboxes.plan import plan_folders
from spamd.state.models import load_model
from spamd.state.record import read_record

RELEASE = "ea85c7f"
ROOT = Path(__file__).parent.parent
_SCORED_AHEAD = 150


def install_release(folder: Path) -> Path:
    """From the repository's history. Returns its Python."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    source = f"git+file://{ROOT}@{RELEASE}"
    subprocess.run([folder / "bin/pip", "install", "-qq", source], check=True)
    return folder / "bin/python"


class Trainer:
    def __init__(self, config: Path) -> None:
        self._config = config
        self._coming: list[bytes] = []

    def expect(self, raws: list[bytes]) -> None:
        """All the mail that will be scored, in order."""
        self._coming = raws[::-1]

    def score_next(self) -> float:
        raise NotImplementedError

    def run(self, now: float) -> bool:
        """False if the new model was refused."""
        raise NotImplementedError

    def notice(self, now: float, box: Mailbox) -> None:
        """Something has changed in this mailbox."""


class Released(Trainer):
    def __init__(self, python: Path, config: Path) -> None:
        super().__init__(config)
        self._python = python
        self._scores: list[float] = []

    def score_next(self) -> float:
        if not self._scores:
            folder = self._config.with_name("coming")
            folder.mkdir(exist_ok=True)
            paths = [folder / str(n) for n in range(min(_SCORED_AHEAD, len(self._coming)))]
            for path, raw in zip(paths, reversed(self._coming), strict=False):
                path.write_bytes(raw)
            lines = self._spamd(time.time(), "score", "--json", *paths).stdout.splitlines()
            self._scores = [json.loads(line)["probability"] for line in reversed(lines)]
        self._coming.pop()
        return self._scores.pop()

    def run(self, now: float) -> bool:
        self._scores = []
        done = self._spamd(now, "train")
        if done.returncode and "was not published" not in done.stderr:
            raise RuntimeError(done.stderr)
        return not done.returncode

    def _spamd(self, now: float, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [self._python, "-I", ROOT / "bench/clock.py", now - time.time(), *arguments]
        command += ["-c", self._config]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


class Watching(Trainer):
    """The watcher's own steps, called in this process at the simulated times."""

    def __init__(self, config: Path) -> None:
        super().__init__(config)
        self._settings = load_settings(config)
        self._filter: Filter | None = None

    def score_next(self) -> float:
        self._filter = self._filter or Filter(self._settings, load_model(self._settings.state_dir))
        return self._filter.read(self._coming.pop())[0].probability

    def run(self, now: float) -> bool:
        with self._at(now):
            train_once(self._settings, Order(is_routine=True))
        return read_record(self._settings.state_dir).last_run.result != "refused"

    def notice(self, now: float, box: Mailbox) -> None:
        training = self._settings.training
        folders = plan_folders(training, Connections(training.imap), print)
        with self._at(now):
            own = [each for each in folders if each.origin.location.startswith(str(box.root))]
            take_in(own, self._settings)

    @contextmanager
    def _at(self, now: float) -> Iterator[None]:
        self._filter = None
        output = io.StringIO()
        with patch("time.time", lambda: now), redirect_stdout(output), redirect_stderr(output):
            yield
