"""How well a model ranks after many corrections, against one that is fitted to the same mail."""

import io
import statistics
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from bench.corpus import Entry
from bench.maildirs import with_verdict
from bench.replay import WARM_UP, reordered
from bench.tables import heading, mark, row
from spamd.classify.measures import one_minus_auc
from spamd.cli.watch import take_in
from spamd.config.load import load_settings
from spamd.mailboxes.imap import Connections
from spamd.mailboxes.plan import plan_folders
from tests.site import Site

_CORRECTIONS, _USERS, _SEEDS = 1000, 40, range(10)
_MAILDIRS = "vmail/*/*/Maildir"


def measure_corrections(entries: Sequence[Entry]) -> None:
    runs = [_errors(reordered(entries, seed)) for seed in _SEEDS]
    before, corrected, fitted = map(statistics.mean, zip(*runs, strict=True))
    heading(f"Mean of {len(runs)} orders", "Before", "Corrected", "Fitted", "Ratio", "Target")
    cells = (f"{each:.4%}" for each in (before, corrected, fitted))
    row("1-AUC", *cells, f"{corrected / fitted:.2f}", mark("1.1", corrected <= 1.1 * fitted))


def _errors(entries: Sequence[Entry]) -> tuple[float, float, float]:
    """On the later mail: before the corrections, after them, and after a full fit."""
    later = entries[WARM_UP + _CORRECTIONS :]
    with tempfile.TemporaryDirectory(prefix="spamd-corrections-") as folder:
        site = Site(Path(folder))
        site.configure(training={"spam": [f"{_MAILDIRS}/.Junk"], "ham": [_MAILDIRS]})
        boxes = [site.mailbox(f"user{number}") for number in range(_USERS)]
        for number, each in enumerate(entries[:WARM_UP]):
            boxes[number % _USERS].deliver(each.path.read_bytes(), ".Junk" if each.is_spam else "")
        site.train()
        before = _error(site, later)
        paths = []
        for number, each in enumerate(entries[WARM_UP : WARM_UP + _CORRECTIONS]):
            box, raw = boxes[number % _USERS], each.path.read_bytes()
            wrong = with_verdict(raw, 0.5 if each.is_spam else 0.99)
            paths.append((box, box.deliver(wrong, "" if each.is_spam else ".Junk"), each.is_spam))
        _catch_up(site)
        for box, path, is_spam in paths:
            box.move(path, ".Junk" if is_spam else "")
        _catch_up(site)
        if (count := site.status(None)["model"]["corrections"]) < 0.99 * _CORRECTIONS:
            raise RuntimeError(f"only {count} corrections are in effect")
        corrected = _error(site, later)
        site.train("--force")
        return before, corrected, _error(site, later)


def _catch_up(site: Site) -> None:
    """The watcher's step, without the full fit that it would start after so many."""
    settings = load_settings(site.config)
    training = settings.training
    with redirect_stdout(io.StringIO()):
        take_in(plan_folders(training, Connections(training.imap), print), settings)


def _error(site: Site, entries: Sequence[Entry]) -> float:
    scores = np.array([each["log_odds"] for each in site.scores(*(e.path for e in entries))])
    is_spam = np.array([each.is_spam for each in entries])
    return one_minus_auc(scores[is_spam], scores[~is_spam])
