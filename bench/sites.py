"""The unattended trainer: how well a simulated site's model does, and how long runs take."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.corpus import Entry, distinct_copies
from bench.filters import on_all_cores
from bench.maildirs import Mailbox
from bench.modern import modern_mail
from bench.simulation import USERS, Result, Site
from bench.tables import heading, mark, row
from bench.trainers import Released, Trainer, Watching, install_release
from spamd.config.training import Training

_SEEDS = range(5)
_SPAM = ("spam", "campaign")


def simulate(folder: Path, entries: Sequence[Entry]) -> None:
    trainers = {"The release": partial(Released, install_release(folder)), "spamd": Watching}
    heading("Simulated site", "Spam in inboxes", "Ham flagged", "Refused", "Target")
    for rogue in (False, True):
        with on_all_cores(), ProcessPoolExecutor() as pool:
            old, new = (
                _total(list(pool.map(partial(_live, entries, trainer, rogue), _SEEDS)))
                for trainer in trainers.values()
            )
        old_spam, new_spam = (sum(each.in_inbox[kind] for kind in _SPAM) for each in (old, new))
        is_met = new_spam <= old_spam / 2 and new.flagged["ham"] <= old.flagged["ham"]
        for name, total, spam in zip(trainers, (old, new), (old_spam, new_spam), strict=True):
            row(
                name + ", one user reports all ham" * rogue,
                f"{spam:,} of {sum(total.delivered[kind] for kind in _SPAM):,}",
                f"{total.flagged['ham']:,} of {total.delivered['ham']:,}",
                f"{total.refusals} runs",
                mark("half, and no more", is_met) if total is new and not rogue else "",
            )


def _live(
    entries: Sequence[Entry], trainer: Callable[[Path], Trainer], rogue: bool, seed: int
) -> Result:
    with tempfile.TemporaryDirectory(prefix="spamd-site-") as folder:
        return Site(Path(folder), trainer).live(entries, seed, rogue=rogue)


def _total(results: Sequence[Result]) -> Result:
    return Result(
        delivered=sum((each.delivered for each in results), Counter()),
        flagged=sum((each.flagged for each in results), Counter()),
        in_inbox=sum((each.in_inbox for each in results), Counter()),
        refusals=sum(each.refusals for each in results),
    )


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
