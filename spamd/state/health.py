"""All that `spamd status` shows, and what is wrong with it."""

import time
from collections.abc import Iterator

from msgspec import Struct

from spamd.classify.model_file import ModelError
from spamd.config.settings import Settings
from spamd.state.daemons import Daemon, daemon_folder, running_daemons
from spamd.state.files import run_lock, watch_lock
from spamd.state.history import is_held, kept_models
from spamd.state.models import NoModelError, load_model, model_folder
from spamd.state.record import Record, Run, Stock, read_record

_CLOCK_SLACK_SECONDS = 600


class ModelState(Struct):
    id: str
    classifier: str
    spam_samples: int
    ham_samples: int
    time: float | None
    corrections: int


class DaemonState(Struct):
    pid: int
    model: str | None


class ThresholdState(Struct):
    tag: float
    reject: float | None


class Problem(Struct):
    kind: str
    """With "unscored" or "stale", the exit status is 1. Any other is a "warning"."""
    reason: str
    remedy: str


class Health(Struct):
    model: ModelState | None
    daemons: list[DaemonState]
    thresholds: ThresholdState
    held: bool
    training_now: bool
    watching: bool
    last_run: Run | None
    up_to_date: float | None
    stock: Stock
    problems: list[Problem]


def examine(settings: Settings) -> Health:
    state_dir = settings.state_dir
    record, daemons = read_record(state_dir), running_daemons(state_dir)
    model, fault = None, None
    try:
        loaded = load_model(model_folder(settings))
        summary = loaded.summary
        times = [kept.time / 1000 for kept in kept_models(state_dir) if kept.id == loaded.fitted_id]
        counts = summary.spam_samples, summary.ham_samples
        model = ModelState(
            loaded.id,
            summary.recipe.classifier,
            *counts,
            next(iter(times), None),
            loaded.corrections,
        )
    except ModelError as error:
        fault = error
    problems = list(_serving_problems(settings, model, daemons))
    if fault:
        is_scored = any(daemon.serving.model for daemon in daemons)
        problems.insert(
            0, model_problem(fault, record, settings, "warning" if is_scored else "unscored")
        )
    if settings.sharing.role != "follow":
        problems += _training_problems(settings, record, has_model=model is not None)
    return Health(
        model,
        [DaemonState(daemon.pid, daemon.serving.model) for daemon in daemons],
        ThresholdState(settings.thresholds.tag, settings.thresholds.reject),
        is_held(state_dir),
        run_lock(state_dir).is_held(),
        watch_lock(state_dir).is_held(),
        record.last_run,
        record.up_to_date,
        record.stock,
        problems,
    )


def thresholds_text(tag: float, reject: float | None) -> str:
    return f"tag at {tag}, {'never reject' if reject is None else f'reject at {reject}'}"


def model_problem(fault: ModelError, record: Record, settings: Settings, kind: str) -> Problem:
    if not isinstance(fault, NoModelError) or settings.sharing.role == "follow":
        reason, _, remedy = str(fault).partition("; ")
        return Problem(kind, reason, remedy or "run `spamd status` as a user who may read it")
    training, samples = settings.training, record.stock.samples
    lack = training.lacking(samples.spam, samples.ham)
    if not record.last_run and training.sources:
        return Problem(kind, "there is no model, as training has never run", "run `spamd train`")
    if not lack:
        return Problem(kind, "there is no model", "run `spamd train`, which will say why")
    remedies = (
        ["mend the sources that the last run names"]
        if record.last_run and record.last_run.problems
        else []
    )
    if samples.spam < training.min_samples:
        has_source = bool(training.spam or training.reports) or settings.spamc.tell
        remedies.append(
            "have users move spam to Junk or report it" if has_source else "set training.spam"
        )
    if samples.ham < training.min_samples:
        has_source = bool(training.ham) or training.collect
        wait = f"mail becomes ham {training.grace_days:g} days after it arrives"
        remedies.append(wait if has_source else "set training.ham or training.collect")
    remedy = f"{'; '.join(remedies)}; or give mail to `spamd train --spam PATH --ham PATH`"
    return Problem(kind, f"there is no model, which needs {lack}", remedy)


def _serving_problems(
    settings: Settings, model: ModelState | None, daemons: list[Daemon]
) -> Iterator[Problem]:
    if not daemons:
        folder = daemon_folder(settings.state_dir)
        remedy = (
            "start spamd-filter.service; or `spamd serve` with this configuration, "
            f"as a user who may write {folder}"
        )
        yield Problem("unscored", "no daemon is running", remedy)
    for daemon in daemons:
        serving, reload = daemon.serving, f"send SIGHUP to process {daemon.pid}"
        if model and serving.model != model.id:
            reason = (
                f"the daemon has model {serving.model}"
                if serving.model
                else "the daemon has no model"
            )
            tried = f"; its last try gave: {serving.model_fault}" if serving.model_fault else ""
            yield Problem("warning" if serving.model else "unscored", reason, reload + tried)
        if serving.is_cut_off:
            yield Problem(
                "stale", "the daemon cannot follow the store", "run `spamd check sharing`"
            )
        configured = settings.thresholds.tag, settings.thresholds.reject
        if serving.tag is not None and (serving.tag, serving.reject) != configured:
            reason = (
                f"the daemon has other thresholds: {thresholds_text(serving.tag, serving.reject)}"
            )
            yield Problem("warning", reason, reload)
        if settings.training.collect and not serving.collects:
            yield Problem("warning", "the daemon does not collect mail yet", reload)


def _training_problems(settings: Settings, record: Record, *, has_model: bool) -> Iterator[Problem]:
    training, last = settings.training, record.last_run
    now = time.time()
    limit, latest = now - training.stale_hours * 3600, now + _CLOCK_SLACK_SECONDS
    is_unattended = settings.trains_unattended
    if is_unattended and last and last.time > latest:
        reason = "the last run is dated in the future, so a clock was wrong then, or is now"
        yield Problem("stale", reason, "see that the clock is right, and run `spamd train`")
    elif is_unattended and last and last.time < limit:
        reason = f"training has not run for over {training.stale_hours:g} hours"
        yield Problem(
            "stale",
            reason,
            "start spamd-filter-watch.service, or run `spamd train --watch`",
        )
    elif (
        is_unattended
        and has_model
        and not limit <= (record.up_to_date or _first_time(settings)) <= latest
    ):
        reason = f"no run has brought the model up to date for over {training.stale_hours:g} hours"
        yield Problem("stale", reason, "run `spamd train`, and mend what it names")
    if record.sharing_fault and settings.sharing.role:
        reason = f"the other hosts do not get the model: {record.sharing_fault}"
        yield Problem("stale", reason, "mend that, and run `spamd train`")
    if record.stock.inline_forwarders:
        names = ", ".join(f"{user} ({n})" for user, n in record.stock.inline_forwarders.items())
        reason = f"inline forwards cannot be learnt; they come from {names}"
        yield Problem("warning", reason, 'ask for "Forward as attachment"')
    for user in record.stock.at_odds:
        reason = f"{user} reports many senders that others keep, so their reports do not count"
        yield Problem("warning", reason, "ask them to put only spam in Junk")


def _first_time(settings: Settings) -> float:
    """For a site on which no run has ever gone without a fault."""
    return min((kept.time / 1000 for kept in kept_models(settings.state_dir)), default=0)
