"""Decide whether the samples call for a new model, check it, and publish it."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from xxhash import xxh3_128_hexdigest

from spamd.classify.model import Model
from spamd.classify.recipe import FEATURE_VERSION
from spamd.config.kinds import DAY
from spamd.config.settings import Settings
from spamd.config.training import Training
from spamd.state.history import is_held, kept_models, release
from spamd.state.models import publish_model, usable_model
from spamd.state.record import Result
from spamd.training.check import Probabilities, beyond_the_trial, held_out, objection
from spamd.training.correcting import Corrector
from spamd.training.fitting import Fitter, recipe_for
from spamd.training.labels.rules import Label
from spamd.training.labels.updating import update_labels
from spamd.training.retention import over_the_cap
from spamd.training.store.fits import FitLabel, learnt_from
from spamd.training.store.session import Store

_QUICK_FIT_SAMPLES = 10_000
"""Up to so many, a fit takes seconds, and `spamd train` makes one for any change."""
_CHANGED_SHARE = 0.01
_BASELINE_SECONDS = DAY
"""Were the baseline renewed by every run, many small steps down would all pass."""


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Result
    detail: str = ""
    """The model's id, what is lacking, or why the candidate was refused."""


@dataclass(frozen=True, slots=True)
class Publisher:
    store: Store
    settings: Settings
    fitter: Fitter
    force: bool = False
    resume: bool = False
    is_routine: bool = False

    def run(self, learnt: Sequence[Label], expiring: Sequence[Label], up_to_event: int) -> Outcome:
        """`expiring` is spam among `learnt` that goes, unless rejecting it depends on it."""
        store, state_dir, training = self.store, self.settings.state_dir, self.settings.training
        live, labels = usable_model(state_dir, as_fitted=True), learnt_from(learnt)
        if lack := lacking(labels, training):
            return Outcome("too-few", lack)
        if self._is_held():
            return Outcome("held")
        inputs = [fingerprint(labels, training), live.id if live else None]
        judged, refused = [*inputs, self.settings.thresholds.tag], store.note("refused")
        if live and not expiring and store.note("published") == inputs:
            store.set_note("fitted_up_to", [live.id, up_to_event])
            outcome = Outcome("unchanged", live.id)
        elif refused and refused[0] == judged and not self.force:
            return Outcome("refused", refused[1])
        elif live and not expiring and self._may_wait(live, labels):
            return Outcome("minor", live.id)
        else:
            outcome = self._fit(learnt, labels, expiring, live, up_to_event)
        if outcome.result == "refused":
            store.set_note("refused", [judged, outcome.detail])
        elif outcome.result != "held" and not store.dry_run:
            release(state_dir)
        store.commit()
        return outcome

    def _is_held(self) -> bool:
        return is_held(self.settings.state_dir) and not (self.force or self.resume)

    def _may_wait(self, live: Model, labels: Sequence[FitLabel]) -> bool:
        """Whether corrections are enough for now."""
        is_quick = len(labels) <= _QUICK_FIT_SAMPLES
        if self.force or self.resume or (is_quick and not self.is_routine):
            return False
        times = [kept.time for kept in kept_models(self.settings.state_dir) if kept.id == live.id]
        fitted = self.store.fits.get(times[0]) if times else None
        if not fitted or not 0 <= self.store.now - times[0] / 1000 < DAY:
            return False
        learnt = {each.sample: each.is_spam for each in fitted}
        changed = sum(learnt.pop(each.sample, None) != each.is_spam for each in labels)
        changed += len(learnt)  # those that have gone
        corrector = Corrector(self.store, self.settings, self.fitter)
        return changed < _CHANGED_SHARE * len(labels) and not corrector.publish().wants_fit

    def _fit(
        self,
        learnt: Sequence[Label],
        labels: list[FitLabel],
        expiring: Sequence[Label],
        live: Model | None,
        up_to_event: int,
    ) -> Outcome:
        store, state_dir, training = self.store, self.settings.state_dir, self.settings.training
        due = {each.sample for each in expiring}
        staying = [each for each in learnt if each.sample not in due]
        held = held_out(staying)
        with store.unlocked(), self.fitter.prepared(labels) as fit:
            unseen = learnt_from([*held, *expiring])
            left_out = [*(each.sample for each in unseen), *beyond_the_trial(staying)]
            trial = self.fitter.probabilities(fit("Checking", left_out), unseen)
            reason = objection(held, trial, store.baseline(), self.settings.thresholds.tag)
            if reason and not self.force:
                return Outcome("refused", reason)
            if store.dry_run:
                return Outcome("published")
            going = self._to_expire(staying, expiring, trial, live)
            model = fit("Fitting", going)
            Corrector(store, self.settings, self.fitter).insist(model, up_to_event)
        if self._is_held():  # by a rollback in the meantime
            return Outcome("held")
        store.samples.delete(going)
        times = [kept.time for kept in kept_models(state_dir)]
        time = max(
            round(store.now * 1000), max(times, default=0) + 1
        )  # even if the clock went back
        store.fits.keep_only(times)
        store.fits.put(time, [each for each in labels if each.sample not in going])
        store.commit()
        new_id = publish_model(model, state_dir, time).id
        if expiring:
            update_labels(store, self.settings)
            labels = [each for each in labels if each.sample not in going]
        store.set_note("published", [fingerprint(labels, training), new_id])
        store.set_note("fitted_up_to", [new_id, up_to_event])
        self._keep_baseline(held, trial, afresh=bool(reason))
        return Outcome("unchanged" if live and live.id == new_id else "published", new_id)

    def _to_expire(
        self,
        staying: Sequence[Label],
        expiring: Sequence[Label],
        trial: Probabilities,
        live: Model | None,
    ) -> set[bytes]:
        """Rejected spam reaches no Junk folder, so no newer sample could take its place."""
        store, rejects = self.store, set(self.settings.thresholds.for_rejecting().values())
        due = {each.sample for each in expiring}
        if not (due and live and rejects):
            return due
        now = self.fitter.probabilities(live, learnt_from(expiring))
        needed = {each for each in now if any(trial[each] < at <= now[each] for at in rejects)}
        with store.writing():
            store.samples.renew(needed, store.now)
        kept = [*staying, *(each for each in expiring if each.sample in needed)]
        excess = over_the_cap(kept, store.samples.renewed(), self.settings.training.max_samples)
        return (due - needed) | {each.sample for each in excess}

    def _keep_baseline(self, held: Sequence[Label], trial: Probabilities, *, afresh: bool) -> None:
        store = self.store
        labels = {each.sample: each.is_spam for each in held}
        rows = {sample: (labels[sample], trial[sample]) for sample in labels if sample in trial}
        if afresh or not 0 <= store.now - (store.note("baseline") or 0) < _BASELINE_SECONDS:
            store.set_note("baseline", store.now)
        else:
            rows |= store.baseline()
        store.set_baseline(rows.items())


def lacking(labels: Sequence[FitLabel], training: Training) -> str:
    spam = sum(each.is_spam for each in labels)
    return training.lacking(spam, len(labels) - spam)


def fingerprint(labels: Sequence[FitLabel], training: Training) -> str:
    """Of all that a fit depends on."""
    return xxh3_128_hexdigest(
        msgspec.msgpack.encode((FEATURE_VERSION, recipe_for(training), labels))
    )
