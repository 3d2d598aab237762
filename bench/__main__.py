"""Measure spamd beside its peers, and print Markdown tables."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from bench import corpus
from bench.accuracy import measure_accuracy, measure_evasion
from bench.commands import growth_of_commands, time_scoring, time_start, time_training
from bench.corpus import Entry
from bench.corrections import measure_corrections
from bench.drill import ROUTES, drill
from bench.endurance import measure_memory, time_reloads
from bench.exhaustion import time_hostile
from bench.filters import CLIENT_CORE, Bogofilter, Rspamd, SpamAssassin, Spamd, on_all_cores
from bench.listeners import (
    growth_of_listeners,
    time_milter,
    time_protocol,
    time_proxy,
    time_report,
    time_spamc,
)
from bench.mailbox import measure_mailbox
from bench.modern import modern_mail
from bench.sharing import time_switches
from bench.sites import simulate, time_runs
from bench.tables import heading, mark, row
from bench.through_postfix import time_postfix
from bench.watching import time_watcher

SECTIONS = (
    "mailbox accuracy evasion train score start milter protocol postfix proxy spamc report growth "
    "memory hostile sharing drill site corrections watch scale"
).split()
_WITHOUT_MODEL = {
    "mailbox",
    "accuracy",
    "evasion",
    "sharing",
    "drill",
    "site",
    "corrections",
    "watch",
    "scale",
}
_PROGRAMS = ("bogofilter", "rspamd", "redis-server", "taskset", "smtp-sink", "sa-learn")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    sections = parser.parse_args().only
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        sys.exit(f"bench: not installed: {', '.join(missing)}; see docs/benchmarks.md")
    entries = _corpus("spamassassin")
    os.sched_setaffinity(0, [CLIENT_CORE])

    with tempfile.TemporaryDirectory(prefix="spamd-bench-") as name:
        folder = Path(name)
        folder.chmod(0o711)  # SpamAssassin will not work as root
        if "mailbox" in sections:
            measure_mailbox(_corpus("modern-mailbox"))
        if "accuracy" in sections:
            measure_accuracy(entries)
        if "evasion" in sections:
            measure_evasion(entries, folder)
        if not _WITHOUT_MODEL.issuperset(sections):
            _beside_peers(sections, folder, entries)
        measures = {
            "sharing": lambda: time_switches(folder / "sharing", entries),
            "drill": lambda: _drill(folder),
            "site": lambda: simulate(folder / "release", entries),
            "corrections": lambda: measure_corrections(entries),
            "watch": lambda: time_watcher(folder / "watch", entries),
            "scale": lambda: _scale(folder, entries),
        }
        for section in filter(sections.__contains__, measures):
            measures[section]()


def _beside_peers(sections: list[str], folder: Path, entries: list[Entry]) -> None:
    ours, bogofilter = Spamd(folder / "spamd"), Bogofilter(folder / "bogofilter")
    modern = _corpus("modern-collected")
    learnt = entries[::3] + modern[::3]
    with on_all_cores():
        ours.learn(learnt)
        bogofilter.learn(learnt)
    heavy = corpus.write_messages(
        ((n % 2 == 0, modern_mail(n, 2 << 20)) for n in range(100)), folder / "heavy"
    )
    mail = *([each for n, each in enumerate(own) if n % 3] for own in (entries, modern)), heavy

    def milter() -> None:
        rspamd = Rspamd(folder / "rspamd")
        with rspamd.serving():
            rspamd.learn(learnt)
            time_milter(ours, rspamd, learnt, *mail)

    def spamc() -> None:
        spamassassin = SpamAssassin(folder / "spamassassin")
        spamassassin.learn(learnt)
        with ours.serving(), spamassassin.serving():
            time_spamc(ours, spamassassin, *mail)

    measures = {
        "train": lambda: time_training(folder, entries, modern, heavy),
        "score": lambda: time_scoring(ours, bogofilter, *mail),
        "start": lambda: time_start(ours, entries[0].path),
        "milter": milter,
        "protocol": lambda: time_protocol(*mail),
        "postfix": lambda: time_postfix(ours, folder / "postfix", *mail[:2], heavy[0]),
        "proxy": lambda: time_proxy(ours, *mail),
        "spamc": spamc,
        "report": lambda: time_report(ours, learnt, *mail[:2]),
        "growth": lambda: _growth(ours, folder, entries),
        "memory": lambda: measure_memory(ours, entries, modern),
        "hostile": lambda: time_hostile(ours, folder / "hostile"),
    }
    for name in filter(sections.__contains__, measures):
        measures[name]()


def _corpus(name: str) -> list[Entry]:
    index = Path(os.environ.get("SPAMD_CORPORA", ""), name, "index")
    if not index.exists():
        sys.exit(f"bench: SPAMD_CORPORA must hold {name}/index; see docs/benchmarks.md")
    return corpus.load(index)


def _growth(ours: Spamd, folder: Path, entries: list[Entry]) -> None:
    times = {"A reload, 500 exemptions": time_reloads(ours)}
    times |= growth_of_listeners(ours) | growth_of_commands(ours, folder, entries)
    heading("Growth", "At this size", "At ten times it", "Ratio", "Target")
    for title, (usual, tenfold) in times.items():
        cells = (f"{seconds * 1000:,.1f} ms" for seconds in (usual, tenfold))
        row(title, *cells, f"{tenfold / usual:.1f}x", mark("10x at most", tenfold <= 10 * usual))


def _drill(folder: Path) -> None:
    counted = (
        "Accepted",
        "Lost",
        "Damaged",
        "Duplicated",
        "Deferred by reloads",
        "Deferred by kills",
    )
    heading("Drill", *counted, "Faults", "Target")
    for route in ROUTES:
        with on_all_cores():
            outcome = drill(folder / route, route, 100_000)
        *counts, faults = vars(outcome).values()
        is_met = not (outcome.lost or outcome.damaged or outcome.deferred_by_reloads)
        listed = ", ".join(f"{count} {name}" for name, count in faults.items())
        row(route, *(f"{each:,}" for each in counts), listed, mark("none", is_met))
        shutil.rmtree(folder / route)


def _scale(folder: Path, entries: list[Entry]) -> None:
    heading("Messages", "First run", "Nothing new", "After one report", "Target")
    for count in (10_000, 100_000):
        first, again, _ = timings = time_runs(entries, count, folder / f"scale-{count}")
        is_met = first.seconds <= 120 and first.megabytes <= 1000 and again.seconds <= 5
        wanted = mark("120 s, 1 GB and 5 s", is_met) if count == 100_000 else ""
        row(f"{count:,}", *(f"{t.seconds:.1f} s, {t.megabytes:.0f} MB" for t in timings), wanted)


main()
