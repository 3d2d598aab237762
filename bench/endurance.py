"""The daemon's memory over a million messages, and what a reload costs the mail."""

import os
import re
import signal
import socket
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

from bench.corpus import Entry
from bench.filters import Spamd, on_all_cores
from bench.load import by_milter, run_load
from bench.tables import heading, mark, row
from spamd.protocols.milter.client import MilterClient
from tests.site import ENVELOPE, HAM

_MESSAGES = 1_000_000
_RELOADS = 30


def measure_memory(ours: Spamd, corpus: Sequence[Entry], modern: Sequence[Entry]) -> None:
    heading("Messages", "A worker's memory, besides the model", "Target")
    raws = [entry.path.read_bytes() for entry in (*corpus, *modern[::9])]
    marks, sent = [10_000, 100_000, 500_000, _MESSAGES], 0
    with ours.serving() as worker:
        while marks:
            # No message repeats, so that a cache without a bound would show.
            new = b"X-%d: a\nReply-To: <a@h%d.example>\n%s"
            messages = [new % (n, n, raw) for n, raw in enumerate(raws, sent)]
            run_load(ours.port, by_milter(ours.port, messages), 16)
            sent += len(messages)
            if sent >= marks[0]:
                marks.pop(0)
                status = Path(f"/proc/{worker}/status").read_text()
                megabytes = (
                    sum(map(int, re.findall(r"Rss(?:Anon|File):\s*(\d+)", status))) * 1024 / 1e6
                )
                row(f"{sent:,}", f"{megabytes:.1f} MB", mark("80 MB", megabytes <= 80))


def time_reloads(ours: Spamd) -> list[float]:
    """Returns how long one takes, with the usual number of exemptions and with ten times it."""
    heading(
        "During 30 reloads",
        "A reload takes",
        "Longest wait of a message",
        "Without reloads",
        "Target",
    )
    usual, durations = ours.config.read_text(), []
    for count in (500, 5000):
        networks = ", ".join(f"10.{n // 256}.{n % 256}.0/24" for n in range(count))
        ours.config.write_text(f"{usual}exempt:\n  networks: [{networks}]\n")
        with on_all_cores(), ours.serving() as worker:
            supervisor = int(
                re.findall(r"PPid:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[0]
            )
            with MilterClient(socket.create_connection(("127.0.0.1", ours.port))) as milter:
                _longest_wait(milter, 0.5)
                reloads = [_reload(milter, supervisor, ours.log) for _ in range(_RELOADS)]
                calm = _longest_wait(milter, sum(seconds for seconds, _ in reloads))
        durations.append(statistics.median(seconds for seconds, _ in reloads))
        worst = max(wait for _, wait in reloads)
        row(
            f"{count:,} exemptions",
            *(f"{each * 1000:.1f} ms" for each in (durations[-1], worst, calm)),
            mark("20 ms", worst <= 0.02),
        )
    ours.config.write_text(usual)
    return durations


def _reload(milter: MilterClient, supervisor: int, log: Path) -> tuple[float, float]:
    """How long it takes, and the longest wait in it or just after it."""
    with log.open("rb") as lines:
        lines.seek(0, os.SEEK_END)
        start, worst = time.perf_counter(), 0.0
        os.kill(supervisor, signal.SIGHUP)
        while b"reloaded:" not in lines.read():
            worst = max(worst, _longest_wait(milter, 0))
    return time.perf_counter() - start, max(worst, _longest_wait(milter, 0.05))


def _longest_wait(milter: MilterClient, seconds: float) -> float:
    """Of messages that are sent one after another, at least one."""
    waits, end = [], time.perf_counter() + seconds
    while not waits or time.perf_counter() < end:
        start = time.perf_counter()
        milter.send(HAM, ENVELOPE)
        waits.append(time.perf_counter() - start)
    return max(waits)
