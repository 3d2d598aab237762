"""Numbers in memory that all processes share. Each writes only a row of its own, so none waits."""

import mmap
import time
from bisect import bisect_left
from itertools import product
from typing import get_args

from spamd.config.settings import LISTENERS, MAX_WORKERS
from spamd.filtering.verdict import Reason, Shortfall, Verdict, VerdictName

MAIL_LISTENERS = tuple(name for name in LISTENERS if name != "metrics")
SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
PROBABILITIES = (0.001, 0.01, 0.1, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999)
LABELS: dict[str, tuple[tuple[object, ...], ...]] = {
    "messages": (MAIL_LISTENERS, get_args(VerdictName)),
    "unscored": (get_args(Reason),),
    "partial": (get_args(Shortfall),),
    "seconds": (MAIL_LISTENERS, (*range(len(SECONDS) + 1), "sum")),
    "probability": ((*range(len(PROBABILITIES) + 1), "sum"),),
    "reloads": (("ok", "failed"),),
    "restarts": (),
    "turned_away": (MAIL_LISTENERS,),
    "lost_log_lines": (),
    "refused_models": (),
    # The rest are set, not added to.
    "model_made": (),
    "reload_failed": (),
    "store_down": (),
    "beat": (),
}
_KEYS = [(name, *values) for name, labels in LABELS.items() for values in product(*labels)]
_COLUMNS = {key: column for column, key in enumerate(_KEYS)}
_MAX_ROWS = MAX_WORKERS + 16  # for the supervisor and the processes beside the workers


class Counters:
    """A worker takes over the row of the one that it replaces, so no total ever falls."""

    def __init__(self) -> None:
        self._cells = memoryview(mmap.mmap(-1, 8 * len(_KEYS) * _MAX_ROWS)).cast("d")
        self._own = self._row(0)

    def use_row(self, number: int) -> None:
        self._own = self._row(number)

    def add(self, *key: object) -> None:
        self._own[_COLUMNS[key]] += 1

    def set(self, name: str, value: float) -> None:
        self._own[_COLUMNS[name,]] = value

    def total(self, *key: object) -> float:
        return sum(self._cells[_COLUMNS[key] :: len(_KEYS)])

    def beat(self) -> None:
        self.set("beat", time.monotonic())

    def last_beat(self, row: int) -> float:
        return self._row(row)[_COLUMNS["beat",]]

    def note(self, listener: str, verdict: Verdict, seconds: float) -> None:
        own = self._own
        own[_COLUMNS["messages", listener, verdict.name]] += 1
        own[_COLUMNS["seconds", listener, bisect_left(SECONDS, seconds)]] += 1
        own[_COLUMNS["seconds", listener, "sum"]] += seconds
        if verdict.partial:
            own[_COLUMNS["partial", verdict.partial]] += 1
        if verdict.reason:
            own[_COLUMNS["unscored", verdict.reason]] += 1
        else:
            own[_COLUMNS["probability", bisect_left(PROBABILITIES, verdict.probability)]] += 1
            own[_COLUMNS["probability", "sum"]] += verdict.probability

    def _row(self, number: int) -> "memoryview[float]":
        return self._cells[number * len(_KEYS) : (number + 1) * len(_KEYS)]


COUNTERS = Counters()
