"""Time the commands, each beside its peer."""

import compileall
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import spamd
from bench.corpus import Entry, distinct_copies, write_index, write_messages
from bench.filters import Bogofilter, Spamd, on_all_cores
from bench.modern import modern_mail
from bench.tables import heading, mark, row

Entries = Sequence[Entry]
_BULK = 30_000
_SCORING_ROUNDS = 7
_START_ROUNDS = 21


def time_training(folder: Path, corpus: Entries, modern: Entries, heavy: Entries) -> None:
    heading("Training from nothing, all cores", "spamd", "bogofilter", "Ratio", "Target")
    distinct = write_messages(distinct_copies(corpus, _BULK), folder / "distinct")
    for title, files in (
        ("30,000 distinct, from the corpus", distinct),
        ("The corpus", corpus),
        ("Modern", modern),
        ("100 modern with 2 MB attached", heavy),
    ):
        with on_all_cores():
            own, other = (
                _seconds(kind(folder / f"{kind.name}-{len(files)}").learn, files)
                for kind in (Spamd, Bogofilter)
            )
        row(
            title, f"{own:.1f} s", f"{other:.1f} s", f"{other / own:.2f}x", mark("1x", own <= other)
        )


def time_scoring(
    ours: Spamd, peer: Bogofilter, corpus: Entries, modern: Entries, heavy: Entries
) -> None:
    heading("Scoring files", "spamd", "bogofilter", "Ratio", "Target", "Less start-up", "All cores")

    def on_all(files: Entries) -> float:
        with on_all_cores():
            return ours.time_scoring(files)

    _compile_to_bytecode()
    for title, files in (
        ("The corpus", corpus),
        ("Modern", modern),
        ("Modern with 2 MB attached", heavy),
    ):
        rounds = [
            [each.time_scoring(some) for each in (ours, peer) for some in (files, files[:1])]
            + [on_all(files)]
            for _ in range(_SCORING_ROUNDS)
        ]
        own, own_start, other, other_start, spread = map(
            statistics.median, zip(*rounds, strict=True)
        )
        row(
            *(f"{title}, {len(files):,} messages", f"{own:.2f} s", f"{other:.2f} s"),
            *(f"{other / own:.2f}x", mark("5x", other / own >= 5)),
            *(f"{(other - other_start) / (own - own_start):.2f}x", f"{spread:.2f} s"),
        )


def _compile_to_bytecode() -> None:
    """As pip does."""
    compileall.compile_dir(Path(spamd.__file__).parent, quiet=1)


def time_start(ours: Spamd, message: Path) -> None:
    heading("Start-up", "Time", "Against `import numpy`", "Target")
    commands = {
        "`import numpy`": [sys.executable, "-c", "import numpy"],
        "`score`, one message": ours.command("score", message),
        "`status`": ours.command("status"),
        "`--help`": [sys.executable, "-m", "spamd", "--help"],
    }
    _compile_to_bytecode()
    with ours.serving():
        rounds = [
            [_seconds(_run, each) for each in commands.values()] for _ in range(_START_ROUNDS)
        ]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    for title, seconds in zip(commands, medians, strict=True):
        ratio = seconds / medians[0]
        row(
            title,
            f"{seconds * 1000:.0f} ms",
            f"{ratio:.2f}x",
            mark("2x at most", ratio <= 2) if ratio != 1 else "",
        )


def growth_of_commands(ours: Spamd, folder: Path, corpus: Entries) -> dict[str, list[float]]:
    """The seconds at the usual size, and at ten times it."""
    messages = write_messages(((True, modern_mail(0, rows=n)) for n in (50, 500)), folder / "grown")
    indexes = [write_index(corpus[::step], folder / f"every-{step}") for step in (10, 1)]
    return {
        "`explain`, modern mail": [
            _seconds(_run, ours.command("explain", each.path)) for each in messages
        ],
        "`evaluate`, 605 messages": [
            _seconds(_run, ours.command("evaluate", "--index", each)) for each in indexes
        ],
    }


def _run(command: Sequence[object]) -> None:
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start
