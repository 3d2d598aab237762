"""Measure spamd beside its peers, and print Markdown tables."""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import nullcontext
from itertools import cycle, islice
from pathlib import Path

from bench import corpus
from bench.accuracy import measure_accuracy, measure_evasion
from bench.corpus import Entry
from bench.filters import CLIENT_CORE, Bogofilter, Rspamd, SpamAssassin, Spamd
from bench.hostile import HOSTILE
from bench.listeners import time_milter, time_proxy, time_spamc
from bench.modern import modern_mail
from bench.replay import by_label, replay
from bench.simulation import USERS
from bench.sites import simulate, time_runs
from bench.tables import ROUNDS, heading, mark, row
from spamd.classify.measures import one_minus_auc
from spamd.classify.odds import log_odds_of
from spamd.config.settings import Thresholds

SECTIONS = (
    "accuracy",
    "evasion",
    "train",
    "score",
    "milter",
    "proxy",
    "spamc",
    "hostile",
    "site",
    "scale",
)
_PROGRAMS = ("bogofilter", "rspamd", "redis-server", "taskset", "smtp-sink", "sa-learn")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    sections = parser.parse_args().only
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        sys.exit(f"bench: not installed: {', '.join(missing)}; see docs/benchmarks.md")
    index = Path(os.environ.get("SPAMD_CORPORA", ""), "spamassassin/index")
    if not index.exists():
        sys.exit("bench: SPAMD_CORPORA must hold spamassassin/index; see docs/benchmarks.md")
    entries = corpus.load(index)
    os.sched_setaffinity(0, [CLIENT_CORE])

    with tempfile.TemporaryDirectory(prefix="spamd-bench-") as name:
        folder = Path(name)
        folder.chmod(0o711)  # SpamAssassin will not work as root
        if "accuracy" in sections:
            measure_accuracy(entries)
        if "evasion" in sections:
            measure_evasion(entries, folder)
        if not {"accuracy", "evasion", "site", "scale"}.issuperset(sections):
            _beside_peers(sections, folder, entries)
        if "site" in sections:
            _site(Bogofilter(folder / "perfect"), entries)
        if "scale" in sections:
            _scale(folder, entries)


def _beside_peers(sections: list[str], folder: Path, entries: list[Entry]) -> None:
    ours, bogofilter = Spamd(folder / "spamd"), Bogofilter(folder / "bogofilter")
    rspamd = Rspamd(folder / "rspamd")
    with rspamd.serving() if "milter" in sections else nullcontext():
        for each in (ours, bogofilter, *([rspamd] if "milter" in sections else [])):
            each.learn(entries)
        modern = _modern(folder / "modern", 1000, 0)
        heavy = _modern(folder / "heavy", 100, 2 << 20)
        if "train" in sections:
            _training(folder, entries, modern)
        if "score" in sections:
            _scoring(ours, bogofilter, entries, modern, heavy)
        if "milter" in sections:
            with ours.serving():
                time_milter(ours, rspamd, entries, modern, heavy)
    if "proxy" in sections:
        time_proxy(ours, entries, modern, heavy)
    if "spamc" in sections:
        spamassassin = SpamAssassin(folder / "spamassassin")
        spamassassin.learn(entries)
        with ours.serving(), spamassassin.serving():
            time_spamc(ours, spamassassin, entries, modern, heavy)
    if "hostile" in sections:
        _hostile(ours, folder / "hostile")


def _modern(folder: Path, count: int, attachment_bytes: int) -> list[Entry]:
    messages = ((n % 2 == 0, modern_mail(n, attachment_bytes)) for n in range(count))
    return corpus.write_messages(messages, folder)


def _training(folder: Path, entries: list[Entry], modern: list[Entry]) -> None:
    heading("Training from nothing", "spamd", "bogofilter", "Ratio")
    for title, files in (("The corpus", entries), ("1,000 modern", modern)):
        seconds = []
        for kind in (Spamd, Bogofilter):
            fresh = kind(folder / f"{kind.name}-{len(files)}")
            start = time.perf_counter()
            fresh.learn(files)
            seconds.append(time.perf_counter() - start)
        own, other = seconds
        row(title, f"{own:.1f} s", f"{other:.1f} s", f"{other / own:.2f}x")


def _scoring(
    ours: Spamd, peer: Bogofilter, entries: list[Entry], modern: list[Entry], heavy: list[Entry]
) -> None:
    heading("Scoring files", "spamd", "bogofilter", "Ratio", "Pass mark")
    for title, files, least in (
        ("30,000 from the corpus", list(islice(cycle(entries), 30_000)), 1.5),
        ("1,000 modern", modern, 0),
        ("100 modern with 2 MB attached", heavy, 0),
        ("1 from the corpus", entries[:1], 0),
    ):
        rounds = [[each.time_scoring(files) for each in (ours, peer)] for _ in range(ROUNDS)]
        own, other = map(statistics.median, zip(*rounds, strict=True))
        wanted = mark(f"{least}x", other / own >= least) if least else ""
        row(title, f"{own:.3f} s", f"{other:.3f} s", f"{other / own:.2f}x", wanted)


def _hostile(ours: Spamd, folder: Path) -> None:
    heading("Hostile message", "Time in `spamd score`, less its start")
    messages = ((True, raw) for raw in (b"", *(make() for make in HOSTILE.values())))
    empty, *times = (
        min(ours.time_scoring([entry]) for _ in range(ROUNDS))
        for entry in corpus.write_messages(messages, folder)
    )
    for title, seconds in zip(HOSTILE, times, strict=True):
        row(title, f"{max(seconds - empty, 0) * 1000:.0f} ms")


def _site(peer: Bogofilter, entries: list[Entry]) -> None:
    heading(
        "Simulated site", "1-AUC", "By seed", "Ham flagged", "Spam missed", "Refused", "Pass mark"
    )
    perfect = one_minus_auc(*by_label(replay(peer, entries), entries))
    row("bogofilter, perfect labels", f"{perfect:.3%}", *[""] * 5)
    cut = log_odds_of(Thresholds().tag)
    for rogue, results in simulate(entries).items():
        errors, flagged, missed = [], [], []
        for result in results:
            spam, ham = by_label(result.log_odds, entries)
            is_honest = by_label(result.users, entries)[1] != (USERS - 1 if rogue else -1)
            errors.append(one_minus_auc(spam, ham))
            flagged.append((ham[is_honest] >= cut).mean())
            missed.append((spam < cut).mean())
        error, ham_share = statistics.mean(errors), statistics.mean(flagged)
        row(
            "spamd, one user reports all ham" if rogue else "spamd",
            f"{error:.3%}",
            f"{min(errors):.2%} to {max(errors):.2%}",
            f"{ham_share:.2%}",
            f"{statistics.mean(missed):.1%}",
            f"{sum(result.refusals for result in results)} runs",
            mark("under 1% flagged", ham_share < 0.01)
            if rogue
            else mark("bogofilter's", error <= perfect),
        )


def _scale(folder: Path, entries: list[Entry]) -> None:
    heading("Messages", "First run", "Nothing new", "After one report", "Pass mark")
    for count in (10_000, 100_000):
        first, again, _ = timings = time_runs(entries, count, folder / f"scale-{count}")
        is_met = first.seconds <= 120 and first.megabytes <= 1000 and again.seconds <= 5
        wanted = mark("120 s, 1 GB and 5 s", is_met) if count == 100_000 else ""
        row(f"{count:,}", *(f"{t.seconds:.1f} s, {t.megabytes:.0f} MB" for t in timings), wanted)


main()
