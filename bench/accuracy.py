"""Errors beside the peers': in time order, in seeded orders, and under evasion."""

import random
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np

from bench import corpus, evasion, filters
from bench.corpus import Entry
from bench.filters import Bogofilter, Rspamd, SpamAssassin, Spamd
from bench.libraries import DEFAULT_TAG, Gaussian, Ours
from bench.replay import (
    STEP,
    WARM_UP,
    Learns,
    by_label,
    few_of,
    lopsided,
    mislabelled,
    reordered,
    replay,
)
from bench.tables import heading, mark, row
from spamd.classify.measures import Scores, log_loss, one_minus_auc
from spamd.classify.odds import log_odds_of
from spamd.classify.scoring import log_odds
from spamd.mail.message import parse_mail

SEEDS = range(10)
"""None was used to choose a constant."""
_OURS, _TEXTBOOK, _PEER = "spamd", "spamd, `naive-bayes`", "bogofilter"
_FILTERS = (_OURS, _PEER, "rspamd", "SpamAssassin", _TEXTBOOK, "GaussianNB")
_CONDITIONS = {
    "clean": "1-AUC",
    "flipped": "1-AUC, 5% of labels flipped",
    "few": "1-AUC after 50 ham and 50 spam",
}

Result = tuple[Scores, Scores]
"""The scores of spam, and of ham."""
Results = dict[tuple[str, str, int | None], Result]
"""By filter, condition and seed. The time order has no seed."""


def measure_accuracy(entries: Sequence[Entry]) -> None:
    runs = [(name, condition, None) for name in _FILTERS for condition in _CONDITIONS]
    runs += [(name, each, seed) for name in _FILTERS[:2] for each in _CONDITIONS for seed in SEEDS]
    runs += [(_OURS, each, seed) for each in ("more spam", "more ham") for seed in SEEDS]
    with ProcessPoolExecutor(len(filters.CORES), initializer=filters.use_all_cores) as pool:
        results = dict(zip(runs, pool.map(partial(_run, entries), runs), strict=True))
    _time_order(results)
    _seeded(results)
    _calibration(results)


@contextmanager
def _new(
    name: str, taught: Sequence[Entry], scored: Sequence[Entry], *, by_command: bool
) -> Iterator[Learns]:
    with tempfile.TemporaryDirectory(prefix="spamd-bench-") as parent:
        folder = Path(parent, "filter")
        if name == "rspamd":
            with (rspamd := Rspamd(folder)).serving():
                yield rspamd
        elif name == _OURS:
            yield Spamd(folder) if by_command else Ours(taught)
        elif name == _TEXTBOOK:
            yield Ours(taught, "naive-bayes")
        elif name == "GaussianNB":
            yield Gaussian([*taught, *scored])
        else:
            yield (Bogofilter if name == _PEER else SpamAssassin)(folder)


def _run(entries: Sequence[Entry], run: tuple[str, str, int | None]) -> Result:
    name, condition, seed = run
    order = entries if seed is None else reordered(entries, seed)
    taught = {
        "clean": lambda: order,
        "flipped": lambda: mislabelled(order, seed or 0),
        "few": lambda: few_of(order, seed or 0),
        "more spam": lambda: lopsided(order[:WARM_UP], more_spam=True),
        "more ham": lambda: lopsided(order[:WARM_UP], more_spam=False),
    }[condition]()
    with _new(name, taught, order, by_command=seed is None) as mail_filter:
        if len(taught) == len(order):
            return by_label(replay(mail_filter, taught, STEP if seed is None else 2 * STEP), order)
        mail_filter.learn(taught)
        return by_label(mail_filter.score(order[WARM_UP:]), order)


def _missed_at_peers_rate(result: Result, peer: Result) -> float:
    """At the lowest threshold that flags no more ham than bogofilter's default does."""
    spam, ham = result
    return float((spam <= np.sort(ham)[-1 - (peer[1] >= Bogofilter.cutoff).sum()]).mean())


def _time_order(results: Results) -> None:
    heading("In time order", *_FILTERS, "Target")
    for condition, title in _CONDITIONS.items():
        errors = [one_minus_auc(*results[name, condition, None]) for name in _FILTERS]
        row(title, *(f"{each:.3%}" for each in errors), mark("half", errors[0] <= errors[1] / 2))
    peer = results[_PEER, "clean", None]
    missed = [_missed_at_peers_rate(results[name, "clean", None], peer) for name in _FILTERS]
    missed[1] = (peer[0] < Bogofilter.cutoff).mean()
    row(
        f"Spam missed at bogofilter's {(peer[1] >= Bogofilter.cutoff).mean():.2%} of ham",
        *(f"{each:.1%}" for each in missed),
        mark("half", missed[0] <= missed[1] / 2),
    )


def _seeded(results: Results) -> None:
    heading(f"Mean of {len(SEEDS)} orders", _OURS, _PEER, "Ratio", "95% interval", "Target")
    table = {
        title: [
            [one_minus_auc(*results[name, each, seed]) for name in _FILTERS[:2]] for seed in SEEDS
        ]
        for each, title in _CONDITIONS.items()
    }
    pairs = [[results[name, "clean", seed] for name in _FILTERS[:2]] for seed in SEEDS]
    table["Spam missed at bogofilter's share of ham"] = [
        [_missed_at_peers_rate(own, peer), (peer[0] < Bogofilter.cutoff).mean()]
        for own, peer in pairs
    ]
    for title, figures in table.items():
        own, other = np.array(figures).T
        ratios = own / other
        means = np.random.default_rng(0).choice(ratios, (10_000, len(ratios))).mean(1)
        interval = "{:.2f} to {:.2f}".format(*np.quantile(means, (0.025, 0.975)))
        shown = (f"{each.mean():.3%}" for each in (own, other))
        row(title, *shown, f"{ratios.mean():.2f}", interval, mark("0.5", ratios.mean() <= 0.5))


def _calibration(results: Results) -> None:
    cuts = (0.95, 0.99, 0.999)
    heading(
        "spamd",
        "Log-loss",
        *(f"Ham at {cut}" for cut in cuts),
        "Spam missed",
        "Spam at 0.999",
        "Target",
    )
    for title, condition, seeds in (
        ("In time order", "clean", [None]),
        ("Seeded orders", "clean", SEEDS),
        ("5% of labels flipped", "flipped", SEEDS),
        ("50 ham and 50 spam", "few", SEEDS),
        ("Ten spam for each ham", "more spam", SEEDS),
        ("Ten ham for each spam", "more ham", SEEDS),
    ):
        spam, ham = map(
            np.concatenate, zip(*(results[_OURS, condition, s] for s in seeds), strict=True)
        )
        flagged, missed = (
            [(ham >= log_odds_of(cut)).mean() for cut in cuts],
            (spam < DEFAULT_TAG).mean(),
        )
        wanted = mark("0.25% and 12%", flagged[0] <= 0.0025 and missed <= 0.12)
        shares = (
            *(f"{each:.3%}" for each in flagged),
            f"{missed:.1%}",
            f"{(spam >= log_odds_of(0.999)).mean():.0%}",
        )
        row(title, f"{log_loss(spam, ham):.4f}", *shares, wanted if condition == "clean" else "")


def measure_evasion(entries: Sequence[Entry], folder: Path) -> None:
    orders = [entries, *(reordered(entries, seed) for seed in SEEDS[:3])]
    folders = [folder / f"evaded-{number}" for number in range(len(orders))]
    with ProcessPoolExecutor(len(filters.CORES), initializer=filters.use_all_cores) as pool:
        found = list(pool.map(_recalls, orders, folders))
    recalls = {key: 100 * np.mean([each[key] for each in found]) for key in found[0]}
    heading("Evasion", "Recall", "Change", "In time order", "Target")
    for title in (title for name, title in recalls if name == _OURS):
        change, least, wanted = recalls[_OURS, title] - recalls[_OURS, "None"], -3.0, "-3"
        if title in evasion.VISIBLE:
            least = recalls[_PEER, title] - recalls[_PEER, "None"]
            wanted = f"bogofilter's {least:.1f}"
        in_time_order = 100 * (found[0][_OURS, title] - found[0][_OURS, "None"])
        shown = f"{recalls[_OURS, title]:.1f}%", f"{change:+.1f}", f"{in_time_order:+.1f}"
        row(title, *shown, "" if title.startswith("None") else mark(wanted, change >= least))


def _recalls(order: Sequence[Entry], folder: Path) -> dict[tuple[str, str], float]:
    """By filter and evasion. Both learn the first half, and get every other spam of the rest."""
    learnt, later = order[: len(order) // 2], order[len(order) // 2 :]
    ours, peer = Ours(learnt), Bogofilter(folder)
    for each in (ours, peer):
        each.learn(learnt)
    model, chance = ours.model(), random.Random(0)
    spam, ham = ([e.path.read_bytes() for e in later if e.is_spam == k][::2] for k in (True, False))
    letters = [(evasion.read_letter(raw), evasion.ham_text(ham, chance)) for raw in spam]
    variants: dict[str, Iterable[bytes]] = {
        "None": spam,
        "None, but written anew": (letter.message() for letter, _ in letters),
    }
    for title, evade in (evasion.EVASIONS | evasion.VISIBLE).items():
        variants[title] = map(evade, *zip(*letters, strict=True), repeat(chance))
    recalls = {}
    for title, raws in variants.items():
        messages = raws
        if title == "None" or title in evasion.VISIBLE:
            files = corpus.write_messages(((True, raw) for raw in raws), folder / title)
            recalls[_PEER, title] = (np.array(peer.score(files)) >= Bogofilter.cutoff).mean()
            messages = (entry.path.read_bytes() for entry in files)
        scores = [log_odds(model, parse_mail(raw)) for raw in messages]
        recalls[_OURS, title] = (np.array(scores) >= DEFAULT_TAG).mean()
    return recalls
