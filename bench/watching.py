"""`spamd train --watch` at a large site: how soon a report takes effect, and what that costs."""

import os
import re
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.corpus import Entry, distinct_copies
from bench.filters import on_all_cores
from bench.maildirs import Mailbox, with_verdict
from bench.tables import heading, mark, row
from tests.followers import await_model, model_of
from tests.site import Site, wait_for
from tests.store import Store

_SAMPLES, _MAILBOXES, _UNSEEN, _REPORTS = 100_000, 500, 2000, 20
_IDLE_SECONDS = 60
_MAILDIRS = "vmail/*/*/Maildir"


@dataclass(frozen=True)
class Report:
    seconds: float
    follower_seconds: float
    processor_seconds: float
    written_megabytes: float


def time_watcher(folder: Path, entries: Sequence[Entry]) -> None:
    for name in ("trainer", "mx2"):
        (folder / name).mkdir(parents=True)
    site, follower = Site(folder / "trainer"), Site(folder / "mx2")
    boxes = [site.mailbox(f"user{number}") for number in range(_MAILBOXES)]
    for number, (is_spam, raw) in enumerate(distinct_copies(entries[:-_UNSEEN], _SAMPLES)):
        boxes[number % _MAILBOXES].deliver(raw, ".Junk" if is_spam else "")
    with on_all_cores(), ExitStack() as stack:
        store = Store(folder / "store")
        for each in (store, site, follower):
            stack.callback(each.stop)
        sources = {"spam": [f"{_MAILDIRS}/.Junk"], "ham": [_MAILDIRS]}
        site.configure(training=sources, sharing=store.settings("publish"))
        follower.configure(sharing=store.settings("follow"))
        site.train()
        pid = site.watch().process.pid
        for each in (site, follower):
            each.serve()
        await_model([follower], model_of(site))
        unseen = (each.path.read_bytes() for each in entries[-_UNSEEN:] if each.is_spam)
        missed = (raw for raw in unseen if not _is_flagged(site, raw))
        reports = [
            _report(site, follower, box, raw)
            for box, raw in zip(boxes[:_REPORTS], missed, strict=False)
        ]
        before = _processor_seconds(pid)
        time.sleep(_IDLE_SECONDS)
        idle = (_processor_seconds(pid) - before) / _IDLE_SECONDS
        _print(reports, idle, _figure(pid, "status", "VmRSS") / 1000)


def _report(site: Site, follower: Site, box: Mailbox, raw: bytes) -> Report:
    pid = site.watcher.process.pid
    path = box.deliver(with_verdict(raw, site.score(raw)["probability"]))
    time.sleep(3 + len(raw) % 20 / 10)  # so that reports come at any point between two polls
    used, written = _processor_seconds(pid), _figure(pid, "io", "wchar")
    start = time.perf_counter()
    box.move(path, ".Junk")
    wait_for(lambda: _is_flagged(site, raw), site.watcher.log)
    flagged = time.perf_counter()
    wait_for(lambda: _is_flagged(follower, raw), follower.log)
    followed = time.perf_counter()
    time.sleep(0.5)  # for the watcher to finish
    return Report(
        seconds=flagged - start,
        follower_seconds=followed - flagged,
        processor_seconds=_processor_seconds(pid) - used,
        written_megabytes=(_figure(pid, "io", "wchar") - written) / 1e6,
    )


def _print(reports: Sequence[Report], idle: float, megabytes: float) -> None:
    heading(f"{len(reports)} reports", "Median", "Most", "Target")
    for title, name, unit, target in (
        ("From the move to the changed verdict", "seconds", "s", 10),
        ("From then to a follower's", "follower_seconds", "s", 5),
        ("The watcher's processor time", "processor_seconds", "s", 1),
        ("Written to files", "written_megabytes", "MB", None),
    ):
        values = [getattr(each, name) for each in reports]
        cells = (f"{each:.2f} {unit}" for each in (statistics.median(values), max(values)))
        row(title, *cells, mark(f"{target} {unit}", max(values) <= target) if target else "")
    heading("The idle watcher", "Of a core", "Memory", "Target")
    is_met = idle < 0.02 and megabytes < 300
    row("After those", f"{idle:.1%}", f"{megabytes:.0f} MB", mark("2% and 300 MB", is_met))


def _is_flagged(site: Site, raw: bytes) -> bool:
    return site.send(raw).headers["X-Spam-Verdict"].startswith("spam")


def _processor_seconds(pid: int) -> float:
    """With that of the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def _figure(pid: int, file: str, name: str) -> int:
    return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text())[1])
