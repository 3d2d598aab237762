"""The unattended trainer: how well a simulated site's model does, and how long runs take."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

from bench.corpus import Entry, arrival, distinct_copies
from bench.filters import CLIENT_CORE, SERVER_CORE, on_all_cores
from bench.maildirs import Mailbox
from bench.modern import modern_mail
from bench.simulation import USERS, Result, Site
from spamd.config.training import Training

SEEDS = range(5)


def simulate(entries: Sequence[Entry]) -> dict[bool, list[Result]]:
    """By whether one user reports all their ham."""
    arrivals = [arrival(entry.path.read_bytes()) for entry in entries]

    def live(seed: int, rogue: bool) -> Result:
        os.sched_setaffinity(0, {SERVER_CORE, CLIENT_CORE})  # this thread and what it starts
        with tempfile.TemporaryDirectory(prefix="spamd-site-") as folder:
            return Site(Path(folder), seed, rogue=rogue).live(entries, arrivals)

    with ThreadPoolExecutor(2) as pool:
        runs = {rogue: pool.map(live, SEEDS, repeat(rogue)) for rogue in (False, True)}
        return {rogue: list(results) for rogue, results in runs.items()}


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


def time_runs(entries: Sequence[Entry], count: int, folder: Path) -> list[Timing]:
    """A first run over `count` distinct messages; one with nothing new; one after a report."""
    boxes = [Mailbox(folder / f"mail/user{n}/Maildir") for n in range(USERS)]
    for number, (is_spam, raw) in enumerate(distinct_copies(entries, count)):
        boxes[number % USERS].deliver(raw, ".Junk" if is_spam else "")
    config = folder / "spamd.yaml"
    config.write_text("state_dir: state\ntraining: {spam: [mail/*/Maildir], ham: [mail/*/Maildir]}")
    first, again = _train(config, count, "Published"), _train(config, count, "Nothing has changed")
    boxes[0].deliver(modern_mail(0), ".Junk")
    return [first, again, _train(config, min(count + 1, Training().max_samples), "Published")]


def _train(config: Path, count: int, result: str) -> Timing:
    command = [sys.executable, "-m", "spamd", "train", "-c", config]
    os.sync()  # or the run would wait for the mail that was just written
    start = time.perf_counter()
    with on_all_cores(), subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        kilobytes = 0
        while run.poll() is None:
            kilobytes = max(kilobytes, _kilobytes(run.pid))
            time.sleep(0.05)
        output = run.stdout.read()
    seconds = time.perf_counter() - start
    samples = re.search(r"are (\d+) spam and (\d+) ham", output.replace(",", ""))
    if result not in output or count != int(samples[1]) + int(samples[2]):
        raise RuntimeError(f"expected {count} samples and {result!r}, and got:\n{output}")
    return Timing(seconds, kilobytes / 1000)


def _kilobytes(pid: int) -> int:
    """Of a process and its children. What they share counts once."""
    total = 0
    with suppress(OSError):  # one has just ended
        for each in (pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
            summary = Path(f"/proc/{each}/smaps_rollup").read_text()
            total += sum(map(int, re.findall(r"(?m)^Pss:\s*(\d+)", summary)))
    return total
