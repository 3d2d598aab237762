"""One training run, from the sources to the published model."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from spamd.config.kinds import DAY
from spamd.config.settings import Settings
from spamd.mail.printable import printable
from spamd.mailboxes.paths import Skip
from spamd.state.record import Record, Run, Stock, read_record, write_record
from spamd.training.clock import doubt_text
from spamd.training.fitting import Fitter
from spamd.training.forgetting import remove_traces
from spamd.training.intake.configured import take_in_configured
from spamd.training.intake.direct import (
    Batch,
    Spooled,
    commit_and_clear,
    take_in_direct,
    take_in_spools,
)
from spamd.training.intake.recorder import Recorder
from spamd.training.intake.tally import Tally
from spamd.training.labels.derivation import derive_labels
from spamd.training.labels.evidence import Evidence
from spamd.training.progress import Progress
from spamd.training.publishing import Outcome, Publisher
from spamd.training.retention import UNSEEN_DAYS, expiring, is_mass_expiry
from spamd.training.stock import take_stock
from spamd.training.store.session import Store


@dataclass(frozen=True, slots=True)
class TrainingRun:
    store: Store
    settings: Settings
    tally: Tally
    fitter: Fitter
    progress: Progress

    def run(
        self, given: Sequence[Batch], publisher: Publisher, on_stock: Callable[[Stock, int], None]
    ) -> Outcome:
        """`on_stock` is called before the fit, with the number of samples that have expired."""
        store, training = self.store, self.settings.training
        with self._recorded() as record:
            if store.note("traces") and not store.dry_run:  # a `spamd forget` was cut short
                remove_traces(store, self.settings, self.fitter)
            store.keep_clock()
            if store.clock.doubted_since:
                self.tally.problem(Skip("the clock", doubt_text(store.clock), is_failure=True))
            spooled = self._take_in(given)
            labels, last_chance, expired = self._label()
            commit_and_clear(store, self.settings, spooled)
            going = {each.seen.sample for each in last_chance}
            record.stock = take_stock(
                [each for each in labels if each.seen.sample not in going], store
            )
            on_stock(record.stock, expired)
            outcome = publisher.run([each for each in labels if each.weight], last_chance)
            if last_chance:
                record.stock = take_stock(derive_labels(store, training), store)
            record.last_run = Run(store.began, outcome.result, outcome.detail, self.tally.problems)
            if outcome.result in ("published", "unchanged") and self.tally.is_sound(training):
                record.up_to_date = store.began
        return outcome

    def _take_in(self, given: Sequence[Batch]) -> Spooled:
        store, settings = self.store, self.settings
        recorder = Recorder(store, settings, self.tally)
        take_in_configured(store, settings, recorder, self.tally, self.progress)
        spooled = take_in_spools(store, settings, recorder, self.tally, self.progress)
        take_in_direct(given, store, settings, recorder, self.progress)
        store.samples.delete_unobserved()
        store.folders.delete_idle(store.now - settings.training.max_age_days * DAY)
        return spooled

    def _label(self) -> tuple[list[Evidence], list[Evidence], int]:
        """The labels; those of spam that goes unless rejecting needs it; and how many have gone."""
        store, training = self.store, self.settings.training
        labels = derive_labels(store, training)
        leanings = {each.seen.sample: each.leaning for each in labels}
        self.tally.settle(leanings, store.samples.swap_leanings(leanings))
        in_folders = store.folders.messages_seen(since=store.now - UNSEEN_DAYS * DAY)
        going = expiring(labels, store.samples.renewed(), in_folders, training, store.now)
        rejects = bool(self.settings.thresholds.for_rejecting())
        spam = [each for each in going if rejects and each.weight and each.seen.is_spam]
        spared = {each.seen.sample for each in spam[: training.max_samples]}  # a hold may last
        if is_mass_expiry(going, labels, store.now):  # no better label could mend that loss
            store.set_baseline(())
        if len(going) > len(spared):
            store.samples.delete({each.seen.sample for each in going} - spared)
            labels = derive_labels(store, training)  # the caps on influence have moved
        last_chance = [each for each in labels if each.weight and each.seen.sample in spared]
        return labels, last_chance, len(going) - len(spared)

    @contextmanager
    def _recorded(self) -> Iterator[Record]:
        """A run that is killed leaves its record as "unfinished"."""
        state_dir, now = self.settings.state_dir, self.store.began
        if self.store.dry_run:
            yield Record()
            return
        record = read_record(state_dir)
        record.last_run = Run(now, "unfinished")
        write_record(state_dir, record)
        try:
            yield record
        except Exception as error:
            record_failure(state_dir, error)
            raise
        write_record(state_dir, record)


def record_failure(state_dir: str, error: Exception) -> None:
    with suppress(OSError):  # the disk may be full, and the first error says more
        record = read_record(state_dir)
        record.last_run = Run(time.time(), "failed", printable(str(error)))
        write_record(state_dir, record)
