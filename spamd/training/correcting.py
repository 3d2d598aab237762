"""Put users' latest acts into effect without a full fit, and only if other mail does not suffer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from spamd.classify.corrections import corrections_for, scores_of
from spamd.classify.corrections_file import pack_corrections
from spamd.classify.examples import Extract
from spamd.classify.model import Corrections, Model
from spamd.classify.odds import log_odds_of, probability_of
from spamd.config.kinds import DAY
from spamd.config.settings import Settings
from spamd.state.history import held_since, is_held
from spamd.state.models import publish_corrections, usable_model
from spamd.state.record import SetAside
from spamd.training.fitting import Fitter
from spamd.training.labels.rules import Label
from spamd.training.store.fits import learnt_from
from spamd.training.store.session import Store

_MAX_LESSONS = 1000
_LESSONS_FOR_A_FIT = 200
_MAX_LESSONS_OF_A_USER = 50
_RECENT_DAYS = 30
_SURE = {False: 900, True: 450}
"""So much ham and spam is looked at. Two thirds are guards, and the rest are the test."""
_GUARDS_OF_A_SENDER = 10
_TOLERATED = {False: 0.01, True: 0.1}
"""The share of the test's ham that may be newly flagged, and of its spam newly missed."""
_ALWAYS_TOLERATED = 2
_TRIES = 3

_HELD = "a rollback holds publishing, until `spamd train --resume`"
_TOO_MANY = "so many at once wait for the next full fit, with its check"
_HARMFUL = "they would change the verdict on much other mail, so they wait for the next full fit"


@dataclass(frozen=True, slots=True)
class Corrected:
    waiting: list[SetAside]
    wants_fit: bool


@dataclass(frozen=True, slots=True)
class Corrector:
    store: Store
    settings: Settings
    fitter: Fitter

    def publish(self) -> Corrected:
        """All acts since the last full fit, taught to that model afresh. So an undo is exact."""
        store, state_dir = self.store, self.settings.state_dir
        if is_held(state_dir):
            held = Counter(each.user for each in store.labels.acted_on(since=held_since(state_dir)))
            return Corrected([SetAside(*each, _HELD) for each in held.items()], wants_fit=False)
        fitted, noted = usable_model(state_dir, as_fitted=True), store.note("fitted_up_to")
        if not (fitted and noted and noted[0] == fitted.id and self._can_correct(fitted)):
            return Corrected([], wants_fit=True)
        acts = store.labels.acted_on(after_event=noted[1])
        counts = Counter(each.user for each in acts)
        waiting = {user: _TOO_MANY for user, n in counts.items() if n > _MAX_LESSONS_OF_A_USER}
        lessons = [each for each in acts if each.user not in waiting][:_MAX_LESSONS]
        corrections, harmful = self._safe_corrections(fitted, lessons)
        waiting |= dict.fromkeys(harmful, _HARMFUL)
        if not store.dry_run:
            publish_corrections(pack_corrections(corrections) if corrections else b"", state_dir)
        return Corrected(
            [SetAside(user, counts[user], reason) for user, reason in sorted(waiting.items())],
            wants_fit=bool(waiting) or len(acts) > _LESSONS_FOR_A_FIT,
        )

    def insist(self, model: Model, up_to_event: int) -> None:
        """For a new fit. It may take a lone report for a slip; a recent one must still hold."""
        recent = self.store.labels.acted_on(since=self.store.now - _RECENT_DAYS * DAY)
        lessons = [each for each in recent if each.basis == "act" and each.act <= up_to_event]
        if self._can_correct(model):
            corrections, _ = self._safe_corrections(model, lessons[:_MAX_LESSONS])
            if corrections:
                corrections.apply(model.table.weights)

    def rescore(self) -> bool:
        """Score the mail whose grace period has ended. It may be of a wave that was reported."""
        due = self.store.labels.needing_rescoring()
        live = usable_model(self.settings.state_dir) if due else None
        if not (live and self._can_correct(live)):
            return False
        found = self._features(due)
        scores = scores_of(live, found).tolist()
        self.store.samples.note_rescored(
            (probability_of(score), due[each.number].sample)
            for each, score in zip(found, scores, strict=True)
        )
        return True

    def _can_correct(self, model: Model) -> bool:
        """Only `weighted` has a scale, and only with the features that are computed today."""
        return model.summary.scale is not None and model.summary.recipe == self.fitter.recipe

    def _safe_corrections(
        self, model: Model, lessons: list[Label]
    ) -> tuple[Corrections | None, set[str]]:
        """And the users whose lessons had to be left out, beginning with the busiest."""
        if not lessons:
            return None, set()
        guards, test = self._other_mail(lessons)
        users, taught = Counter(each.user for each in lessons), self._features(lessons)
        for count in range(min(_TRIES, len(users))):
            left_out = {user for user, _ in users.most_common(count)}
            own = [each for each in taught if lessons[each.number].user not in left_out]
            corrections = corrections_for(model, own, guards, self.settings.thresholds.tag)
            if not self._does_harm(model, corrections, test):
                return corrections if len(corrections.slots) else None, left_out
        return None, set(users)

    def _other_mail(self, lessons: Sequence[Label]) -> tuple[list[Extract], list[Extract]]:
        labels, taught = self.store.labels, {each.mailing for each in lessons}
        sure = [
            each
            for is_spam, count in _SURE.items()
            for each in labels.some_sure(count, is_spam=is_spam)
            if each.mailing not in taught
        ]
        guards = {each.sample: each for number, each in enumerate(sure) if number % 3}
        for lesson in (each for each in lessons[:_LESSONS_FOR_A_FIT] if each.is_spam):
            same = labels.ham_of_same_sender(lesson.sample, _GUARDS_OF_A_SENDER)
            guards |= {each.sample: each for each in same}
        test = [each for each in sure if each.sample not in guards]
        return self._features(list(guards.values())), self._features(test)

    def _does_harm(self, model: Model, corrections: Corrections, test: list[Extract]) -> bool:
        cut = log_odds_of(self.settings.thresholds.tag)
        for is_spam, share in _TOLERATED.items():
            own = [each for each in test if each.is_spam == is_spam]
            before, after = (
                ((scores_of(model, own, each) >= cut) != is_spam).sum()
                for each in (None, corrections)
            )
            if after - before > max(_ALWAYS_TOLERATED, share * len(own)):
                return True
        return False

    def _features(self, labels: Sequence[Label]) -> list[Extract]:
        return list(self.fitter.features(learnt_from(labels)))
