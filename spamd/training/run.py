"""One training run, from the sources to the published model; and the watcher's short form of it."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from spamd.config.kinds import DAY
from spamd.config.settings import Settings
from spamd.mail.printable import printable
from spamd.mailboxes.folder import Folder
from spamd.mailboxes.paths import Skip
from spamd.state.files import training_lock
from spamd.state.models import usable_model
from spamd.state.record import Run, Stock, changing_record
from spamd.training.clock import doubt_text
from spamd.training.correcting import Corrected, Corrector
from spamd.training.fitting import Fitter
from spamd.training.forgetting import remove_traces
from spamd.training.intake.configured import take_in_configured, take_in_folders
from spamd.training.intake.direct import Batch, commit_and_clear, take_in_direct, take_in_spools
from spamd.training.intake.recorder import Recorder
from spamd.training.intake.tally import Tally
from spamd.training.labels.rules import Label
from spamd.training.labels.updating import update_labels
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
    ) -> tuple[Outcome, Corrected]:
        """`on_stock` is called before the fit, with the number of samples that have expired."""
        store, began = self.store, self.store.began
        before = usable_model(self.settings.state_dir)
        self._record(Run(began, "unfinished"))  # which a run that is killed leaves
        if store.note("traces") and not store.dry_run:  # a `spamd forget` was cut short
            remove_traces(store, self.settings, self.fitter)
        store.keep_clock()
        if store.clock.doubted_since:
            self.tally.problem(Skip("the clock", doubt_text(store.clock), is_failure=True))
        self._take_in(given)
        labels, last_chance, expired = self._expire()
        store.commit()
        on_stock(take_stock(store), expired)
        learnt = [each for each in labels if each.weight]
        outcome = publisher.run(learnt, last_chance, store.events.latest_id())
        corrected = self._correct()  # by what the watcher has taken in during the fit
        after = usable_model(self.settings.state_dir)
        if after and outcome.detail == after.fitted_id:
            is_new = outcome.result == "published" or (before and before.id != after.id)
            outcome = Outcome("published" if is_new else outcome.result, after.id)
        self._record(Run(began, outcome.result, outcome.detail, self.tally.problems))
        return outcome, corrected

    def catch_up(self, folders: Sequence[Folder]) -> Corrected | None:
        """Take in these folders and the spools, and publish corrections if anybody has acted."""
        store, settings = self.store, self.settings
        recorder = Recorder(store, settings, self.tally)
        with self.progress("Reading", len(folders)) as advance:
            take_in_folders(folders, store, settings, recorder, self.tally, advance)
        spooled = take_in_spools(store, settings, recorder, self.tally, self.progress)
        if recorder.may_have_acts:
            store.set_note("uncorrected", True)  # until that is done, whatever fault comes between
        commit_and_clear(store, settings, spooled)
        if not store.note("uncorrected"):
            return None
        self._label()
        return self._correct()

    def _take_in(self, given: Sequence[Batch]) -> None:
        store, settings = self.store, self.settings
        recorder = Recorder(store, settings, self.tally)
        take_in_configured(store, settings, recorder, self.tally, self.progress)
        take_in_direct(given, store, settings, recorder, self.progress)
        spooled = take_in_spools(store, settings, recorder, self.tally, self.progress)
        store.samples.delete_eventless()
        self._label()
        store.folders.delete_idle(store.now - settings.training.max_age_days * DAY)
        commit_and_clear(store, settings, spooled)

    def _label(self) -> None:
        turned = update_labels(self.store, self.settings)
        if Corrector(self.store, self.settings, self.fitter).rescore():
            turned |= update_labels(self.store, self.settings)
        self.tally.settle(turned)

    def _correct(self) -> Corrected:
        store = self.store
        store.commit()  # no model may hold what the store could still lose
        corrected = Corrector(store, self.settings, self.fitter).publish()
        store.set_note("uncorrected", False)
        store.commit()
        if not store.dry_run:
            with changing_record(self.settings.state_dir) as record:
                record.stock = take_stock(store)
                record.stock.set_aside += corrected.waiting
        return corrected

    def _expire(self) -> tuple[list[Label], list[Label], int]:
        """The labels; those of spam that goes unless rejecting needs it; and how many have gone."""
        store, training = self.store, self.settings.training
        labels = store.labels.all()
        in_folders = store.folders.messages_seen(since=store.now - UNSEEN_DAYS * DAY)
        going = expiring(labels, store.samples.renewed(), in_folders, training, store.now)
        rejects = bool(self.settings.thresholds.for_rejecting())
        spam = [each for each in going if rejects and each.weight and each.is_spam]
        spared = {each.sample for each in spam[: training.max_samples]}  # a hold may last
        if is_mass_expiry(going, labels, store.now):  # no better label could mend that loss
            store.set_baseline(())
        if len(going) > len(spared):
            store.samples.delete({each.sample for each in going} - spared)
            update_labels(store, self.settings)
            labels = store.labels.all()
        last_chance = [each for each in labels if each.weight and each.sample in spared]
        return labels, last_chance, len(going) - len(spared)

    def _record(self, run: Run) -> None:
        if self.store.dry_run:
            return
        is_in_step = run.result in ("published", "unchanged", "minor")
        with changing_record(self.settings.state_dir) as record:
            record.last_run = run
            if is_in_step and self.tally.is_sound(self.settings.training):
                record.up_to_date = run.time


def record_failure(state_dir: str, error: Exception) -> None:
    # The disk may be full, and the first error says more.
    with suppress(OSError), training_lock(state_dir), changing_record(state_dir) as record:
        record.last_run = Run(time.time(), "failed", printable(str(error)))
