"""Decide whether the samples call for a new model, check it, and publish it."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from xxhash import xxh3_128

from spamd.classify.model import Model
from spamd.classify.recipe import FEATURE_VERSION
from spamd.config.settings import DAY, Settings, Training
from spamd.state.history import is_held, release
from spamd.state.models import publish_model, usable_model
from spamd.state.record import Result
from spamd.training.check import Probabilities, held_out, objection
from spamd.training.fitting import Fitter, recipe_for
from spamd.training.labels.derivation import derive_labels
from spamd.training.labels.evidence import Evidence
from spamd.training.retention import over_the_cap
from spamd.training.store.session import Store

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
    force: bool
    resume: bool

    def run(self, learnt: Sequence[Evidence], expiring: Sequence[Evidence]) -> Outcome:
        """`expiring` is spam among `learnt` that goes, unless rejecting it depends on it."""
        store, state_dir = self.store, self.settings.state_dir
        live = usable_model(state_dir)
        if lack := lacking(learnt, self.settings.training):
            return Outcome("too-few", lack)
        if live and is_held(state_dir) and not (self.force or self.resume):
            return Outcome("held", live.id)
        inputs = fingerprint(learnt, self.settings.training)
        refused = store.note("refused")
        if live and not expiring and store.note("published") == [inputs, live.id]:
            outcome = Outcome("unchanged", live.id)
        elif refused and refused[0] == [inputs, live and live.id] and not self.force:
            return Outcome("refused", refused[1])
        else:
            outcome = self._fit(learnt, expiring, live)
        if outcome.result == "refused":
            store.set_note("refused", [[inputs, live and live.id], outcome.detail])
        elif not store.dry_run:
            release(state_dir)
        store.commit()
        return outcome

    def _fit(
        self, learnt: Sequence[Evidence], expiring: Sequence[Evidence], live: Model | None
    ) -> Outcome:
        store, training = self.store, self.settings.training
        going = {each.seen.sample for each in expiring}
        staying = [each for each in learnt if each.seen.sample not in going]
        held = held_out(staying)
        if any(left < 1 for left in map(int.__sub__, _counts(staying), _counts(held))):
            held = []
        with self.fitter.prepared(learnt) as fit:
            trial = self.fitter.probabilities(
                fit("Checking", [*held, *expiring]), [*held, *expiring]
            )
            # With no model to fall back on, an earlier trial is nothing to be measured by.
            baseline = store.baseline() if live else {}
            reason = objection(held, trial, baseline, self.settings.thresholds.tag)
            if reason and not self.force:
                return Outcome("refused", reason)
            if store.dry_run:
                return Outcome("published")
            model = fit("Fitting", self._expire(staying, expiring, trial, live))
        published = publish_model(model, self.settings.state_dir, round(store.now * 1000))
        if expiring:
            learnt = [each for each in derive_labels(store, training) if each.weight]
        store.set_note("published", [fingerprint(learnt, training), published.id])
        self._keep_baseline(held, trial, afresh=bool(reason) or not live)
        return Outcome(
            "unchanged" if live and live.id == published.id else "published", published.id
        )

    def _expire(
        self,
        staying: Sequence[Evidence],
        expiring: Sequence[Evidence],
        trial: Probabilities,
        live: Model | None,
    ) -> list[Evidence]:
        """Rejected spam reaches no Junk folder, so no newer sample could take its place."""
        store, reject = self.store, self.settings.thresholds.reject
        if not (expiring and live and reject is not None):
            store.samples.delete(each.seen.sample for each in expiring)
            return list(expiring)
        now = self.fitter.probabilities(live, expiring)
        needed = {sample for sample in now if trial[sample] < reject <= now[sample]}
        store.samples.renew(needed, store.now)
        kept = [*staying, *(each for each in expiring if each.seen.sample in needed)]
        going = [each for each in expiring if each.seen.sample not in needed]
        going += over_the_cap(kept, store.samples.renewed(), self.settings.training.max_samples)
        store.samples.delete(each.seen.sample for each in going)
        return going

    def _keep_baseline(
        self, held: Sequence[Evidence], trial: Probabilities, *, afresh: bool
    ) -> None:
        store = self.store
        labels = {each.seen.sample: bool(each.seen.is_spam) for each in held}
        rows = {sample: (labels[sample], trial[sample]) for sample in labels if sample in trial}
        if afresh or not 0 <= store.now - (store.note("baseline") or 0) < _BASELINE_SECONDS:
            store.set_note("baseline", store.now)
        else:
            rows |= store.baseline()
        store.set_baseline(rows.items())


def lacking(learnt: Sequence[Evidence], training: Training) -> str:
    return training.lacking(*_counts(learnt))


def fingerprint(learnt: Sequence[Evidence], training: Training) -> str:
    """Of all that a fit depends on."""
    digest = xxh3_128(msgspec.json.encode((FEATURE_VERSION, recipe_for(training))))
    for each in learnt:
        digest.update(
            each.seen.sample + struct.pack("?dd", each.seen.is_spam, each.weight, each.doubt)
        )
    return digest.hexdigest()


def _counts(labels: Sequence[Evidence]) -> tuple[int, int]:
    spam = sum(each.seen.is_spam for each in labels)
    return spam, len(labels) - spam
