"""The counters and the state of training, as Prometheus metrics."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, product
from typing import get_args

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from spamd import __version__
from spamd.daemon.counters import COUNTERS, LABELS, MAIL_LISTENERS, PROBABILITIES, SECONDS
from spamd.filtering.filter import Filter
from spamd.state.record import Record, Result, read_record

_COUNTERS = {
    "messages": ("messages", "Messages that have had a verdict.", "listener", "verdict"),
    "unscored": ("unscored", "Messages that were not scored.", "reason"),
    "partial": ("partly_read", "Messages that were scored on a simpler reading.", "reason"),
    "reloads": ("reloads", "Reloads; one fails if it keeps the old model or settings.", "result"),
    "restarts": ("worker_restarts", "Workers that have died or hung."),
    "turned_away": ("connections_refused", "Connections and messages over a limit.", "listener"),
    "lost_log_lines": ("log_lines_lost", "Lines that the reader of the log did not take."),
    "refused_models": ("store_models_refused", "Models in the store that were not sound."),
}


@dataclass(frozen=True)
class Metrics(Collector):
    filter: Filter
    workers: int
    """How many are answering."""
    now: float

    def collect(self) -> Iterable[Metric]:
        settings, model = self.filter.settings, self.filter.model
        yield from _counters()
        yield from _histograms()
        info = GaugeMetricFamily("spamd_info", "Always 1.", labels=("version", "model"))
        info.add_metric((__version__, model.id if model else "none"), 1)
        yield info
        yield _gauge("workers", "Workers that are answering.", self.workers)
        yield _gauge("model_loaded", "Whether there is a model to score with.", bool(model))
        yield _gauge("last_reload_failed", "Whether it did.", COUNTERS.total("reload_failed"))
        if model:
            age = self.now - COUNTERS.total("model_made")
            yield _gauge("model_age_seconds", "Since the trainer made it.", age)
        if settings.sharing.role == "follow":
            yield _gauge(
                "store_up", "Whether the last poll worked.", not COUNTERS.total("store_down")
            )
        elif settings.trains_unattended:
            record = Record()  # as if training never ran, which raises an alert
            with suppress(OSError):
                record = read_record(settings.state_dir)
            yield from _training(record)


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"spamd_{name}", about, float(value))


def _counters() -> Iterator[Metric]:
    for key, (name, about, *labels) in _COUNTERS.items():
        family = CounterMetricFamily(f"spamd_{name}", about, labels=labels)
        for values in product(*LABELS[key]):
            family.add_metric(list(map(str, values)), COUNTERS.total(key, *values))
        yield family


def _histograms() -> Iterator[Metric]:
    about = "From the end of a message to its verdict."
    latency = HistogramMetricFamily("spamd_verdict_seconds", about, labels=("listener",))
    for listener in MAIL_LISTENERS:
        latency.add_metric((listener,), *_buckets(SECONDS, "seconds", listener))
    yield latency
    scores = HistogramMetricFamily("spamd_probability", "Of the scored messages.", labels=())
    scores.add_metric((), *_buckets(PROBABILITIES, "probability"))
    yield scores


def _buckets(bounds: Sequence[float], *key: str) -> tuple[list[tuple[str, float]], float]:
    counts = accumulate(COUNTERS.total(*key, number) for number in range(len(bounds) + 1))
    return list(zip((*map(str, bounds), "+Inf"), counts, strict=True)), COUNTERS.total(*key, "sum")


def _training(record: Record) -> Iterator[Metric]:
    last = record.last_run
    yield _gauge("training_last_run_timestamp_seconds", "0 if never.", last.time if last else 0)
    about = "When a run last read every source and left the model in step; 0 if never."
    yield _gauge("training_up_to_date_timestamp_seconds", about, record.up_to_date or 0)
    about = "Sources that the last run could not read, or found empty."
    yield _gauge("training_source_problems", about, len(last.problems) if last else 0)
    about = "Whether the model could not be put in the store."
    yield _gauge("training_sharing_failed", about, bool(record.sharing_fault))
    about = "1 for the result of the last run."
    results = GaugeMetricFamily("spamd_training_last_result", about, labels=("result",))
    for result in get_args(Result):
        results.add_metric((result,), float(bool(last and last.result == result)))
    yield results
    samples = GaugeMetricFamily("spamd_training_samples", "After the last run.", labels=("label",))
    for label in ("spam", "ham", "waiting"):
        samples.add_metric((label,), getattr(record.stock.samples, label))
    yield samples
