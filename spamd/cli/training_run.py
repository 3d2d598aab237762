"""One run of `spamd train`, and what it prints."""

from collections.abc import Sequence
from dataclasses import dataclass

from spamd.classify.model_file import ModelError
from spamd.cli.reload import hand_out
from spamd.cli.report import (
    counts_text,
    print_table,
    result_text,
    set_aside_text,
    skip_remarks,
    source_name,
)
from spamd.cli.skips import Skips
from spamd.cli.terminal import FAILED, PROGRAM, CommandError, progress, say_waiting, warn
from spamd.config.settings import Settings
from spamd.mailboxes.index import IndexFileError
from spamd.state.models import usable_model
from spamd.state.record import Stock
from spamd.training.fitting import Fitter
from spamd.training.intake.direct import list_given, read_arguments, relabel_sample
from spamd.training.intake.tally import Tally
from spamd.training.publishing import Outcome, Publisher
from spamd.training.run import TrainingRun, record_failure
from spamd.training.store.database import StoreError
from spamd.training.store.session import open_store


@dataclass(frozen=True, slots=True)
class Order:
    given: Sequence[tuple[str, str]] = ()
    """Each option, such as "spam", with its path."""
    samples: Sequence[tuple[str, str]] = ()
    """The same, with the id of a sample."""
    dry_run: bool = False
    force: bool = False
    resume: bool = False
    trust_clock: bool = False
    is_background: bool = False
    is_routine: bool = False
    """Whether nothing but the passing of time has called for it."""


def train_once(settings: Settings, order: Order) -> int:
    skips = Skips()
    tally = Tally(skips, warn)
    try:
        given = list_given(read_arguments(order.given), settings, tally)
    except IndexFileError as error:
        raise CommandError(str(error)) from None
    on_wait = (lambda: None) if order.is_background else say_waiting
    try:
        with open_store(settings.state_dir, on_wait, dry_run=order.dry_run) as store:
            if order.trust_clock:
                store.trust_clock()
            for label, sample in order.samples:
                if not relabel_sample(store, sample, tally, is_spam=label == "spam"):
                    raise CommandError(f"no sample has the id {sample}")
            fitter = Fitter(store, settings, skips, progress)
            publisher = Publisher(
                store, settings, fitter, order.force, order.resume, order.is_routine
            )
            outcome, corrected = TrainingRun(store, settings, tally, fitter, progress).run(
                given, publisher, lambda stock, expired: _summarise(tally, stock, expired)
            )
            for each in corrected.waiting:
                print(set_aside_text(each))
            status = _conclude(outcome, settings, dry_run=order.dry_run)
    except (ModelError, StoreError, OSError) as error:
        if not (order.dry_run or isinstance(error, BrokenPipeError)):
            record_failure(settings.state_dir, error)
        if isinstance(error, OSError):
            raise
        raise CommandError(str(error)) from None
    return FAILED if tally.has_failed else status


def _summarise(tally: Tally, stock: Stock, expired: int) -> None:
    rows = [
        (
            source_name(role, source),
            (counts.new, counts.relabelled, counts.known, counts.skipped.total()),
            skip_remarks(counts.skipped),
        )
        for (role, source), counts in tally.sources.items()
    ]
    if rows:
        print_table(("New", "Relabelled", "Known", "Skipped"), rows)
    else:
        print("No sources are configured under `training`, and no mail was given.")
    for each in stock.set_aside:
        print(set_aside_text(each))
    if expired:
        print(f"Expired, or over training.max_samples: {expired:,}.")
    print(f"The samples are {counts_text(stock.samples)}.", flush=True)


def _conclude(outcome: Outcome, settings: Settings, *, dry_run: bool) -> int:
    text = result_text(outcome.result, outcome.detail)
    is_refused = outcome.result == "refused"
    if is_refused:
        warn(text[0].lower() + text[1:])
    elif dry_run and outcome.result == "published":
        print("A new model would pass the check, and be published.")
    else:
        print(text, flush=True)
    if dry_run:
        print("This was a dry run: nothing has changed.")
        return FAILED if is_refused else 0
    if outcome.result == "too-few":
        has_model = usable_model(settings.state_dir)
        print(
            "The published one stays."
            if has_model
            else f"`{PROGRAM} status` says how to get there."
        )
    # Even with no new model: the run that published it may have been killed before this step.
    status = hand_out(settings, is_new=outcome.result == "published")
    return FAILED if is_refused else status
