"""Errors on one person's mail of 2025. It is small, so it is split at random many times."""

import random
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from bench import evasion, filters
from bench.corpus import Entry
from bench.filters import Bogofilter
from bench.libraries import DEFAULT_TAG, Ours
from bench.tables import heading, row
from spamd.classify.measures import Scores, log_loss, one_minus_auc
from spamd.classify.odds import log_odds_of
from spamd.classify.scoring import log_odds
from spamd.mail.message import parse_mail

SEEDS = range(300, 500)
"""None was used to choose a constant."""
_SIZES = (50, 100)
_PADDING_CHARS = 2000

Split = tuple[list[Entry], list[Entry]]
"""What is learnt, and what is scored."""


def split(entries: Sequence[Entry], size: int, seed: int) -> Split:
    """So many of each class are learnt."""
    chance = random.Random(seed)
    classes = ([each for each in entries if each.is_spam == kind] for kind in (True, False))
    learnt = [each for members in classes for each in chance.sample(members, size)]
    return learnt, [each for each in entries if each not in learnt]


def our_scores(mail: Split) -> tuple[Scores, Scores]:
    """Of spam, and of ham."""
    return _by_label(Ours(mail[0]), mail)


def _peers_scores(mail: Split) -> tuple[Scores, Scores]:
    with tempfile.TemporaryDirectory(prefix="spamd-bench-") as folder:
        return _by_label(Bogofilter(Path(folder, "filter")), mail)


def _by_label(mail_filter: Ours | Bogofilter, mail: Split) -> tuple[Scores, Scores]:
    learnt, scored = mail
    mail_filter.learn(learnt)
    scores, is_spam = np.array(mail_filter.score(scored)), np.array([e.is_spam for e in scored])
    return scores[is_spam], scores[~is_spam]


def recalls(entries: Sequence[Entry], seed: int) -> dict[str, float]:
    """By evasion. The spammer has the very ham that the model has learnt."""
    learnt, scored = split(entries, _SIZES[-1], seed)
    ours, chance = Ours(learnt), random.Random(seed)
    ours.learn(learnt)
    model, hams = ours.model(), [each.path.read_bytes() for each in learnt if not each.is_spam]
    spams = [each.path.read_bytes() for each in scored if each.is_spam]
    letters = list(map(evasion.read_letter, spams))
    paddings = [evasion.ham_text(hams, chance, _PADDING_CHARS) for _ in spams]
    forged = [
        evasion.under_headers_of(each, evasion.read_letter(chance.choice(hams))) for each in letters
    ]
    variants = {"None": spams}
    for title, pad in evasion.PADDINGS.items():
        variants[title] = [pad(*each, chance) for each in zip(letters, paddings, strict=True)]
    variants["The headers of a learnt ham"] = [each.message() for each in forged]
    variants["Those headers, and ham after it"] = [
        evasion.PADDINGS["Ham after it"](*each, chance)
        for each in zip(forged, paddings, strict=True)
    ]
    return {
        title: np.mean([log_odds(model, parse_mail(raw)) >= DEFAULT_TAG for raw in raws])
        for title, raws in variants.items()
    }


def measure_mailbox(entries: Sequence[Entry]) -> None:
    with ProcessPoolExecutor(len(filters.CORES), initializer=filters.use_all_cores) as pool:
        heading(f"Mean of {len(SEEDS)} splits", "1-AUC", "Spam missed", "Ham flagged")
        ours = {}
        for size in _SIZES:
            splits = [split(entries, size, seed) for seed in SEEDS]
            ours[size] = list(pool.map(our_scores, splits))
            _errors(f"spamd, {size} and {size}", ours[size], DEFAULT_TAG)
            peers = list(pool.map(_peers_scores, splits))
            _errors(f"bogofilter, {size} and {size}", peers, Bogofilter.cutoff)
        _tails(ours)
        found = list(pool.map(partial(recalls, entries), SEEDS))
    means = {title: np.mean([each[title] for each in found]) for title in found[0]}
    heading("Evasion", "Recall", "Share of it lost")
    for title, recall in means.items():
        row(title, f"{recall:.1%}", f"{1 - recall / means['None']:.0%}")


def _errors(title: str, results: list[tuple[Scores, Scores]], cut: float) -> None:
    spam, ham = map(np.concatenate, zip(*results, strict=True))
    ranking = np.mean([one_minus_auc(*each) for each in results])
    row(title, f"{ranking:.2%}", f"{(spam < cut).mean():.1%}", f"{(ham >= cut).mean():.2%}")


def _tails(results: dict[int, list[tuple[Scores, Scores]]]) -> None:
    cuts = (0.99, 0.999)
    heading("spamd", "Log-loss", *(f"{kind} at {cut}" for kind in ("Ham", "Spam") for cut in cuts))
    for size, own in results.items():
        spam, ham = map(np.concatenate, zip(*own, strict=True))
        shares = [(each >= log_odds_of(cut)).mean() for each in (ham, spam) for cut in cuts]
        row(f"{size} and {size}", f"{log_loss(spam, ham):.3f}", *(f"{each:.2%}" for each in shares))
