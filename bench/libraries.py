"""Classifiers that run in this process, for replays that commands would take too long over."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import GaussianNB

from bench.corpus import Entry
from spamd.classify.learner import Learner, extract
from spamd.classify.model import Model, Sample
from spamd.classify.odds import log_odds_of
from spamd.classify.scoring import log_odds
from spamd.config.settings import Thresholds
from spamd.config.training import Training
from spamd.mail.message import Mail, parse_mail
from spamd.training.fitting import recipe_for

DEFAULT_TAG = log_odds_of(Thresholds().tag)
_TUTORIAL_WORDS = 3000


@cache
def _mail(path: Path) -> Mail:
    return parse_mail(path.read_bytes())


class Ours:
    """The code of `train` and `score`, without the store. It is given all that it may learn."""

    def __init__(self, entries: Sequence[Entry], classifier: str = "weighted") -> None:
        self._unlearnt = {entry.path: number for number, entry in enumerate(entries)}
        samples = (Sample(e.is_spam, _mail(e.path), number=n) for n, e in enumerate(entries))
        recipe = recipe_for(Training(classifier=classifier))
        scratch = tempfile.TemporaryFile()  # noqa: SIM115 - it goes with this object
        self._learner = Learner((extract(each, recipe) for each in samples), recipe, scratch)

    def learn(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            del self._unlearnt[entry.path]

    def model(self) -> Model:
        return self._learner.fit(set(self._unlearnt.values()))

    def score(self, entries: Sequence[Entry]) -> list[float]:
        model = self.model()
        return [log_odds(model, _mail(entry.path)) for entry in entries]


class Gaussian:
    """As in the tutorials: scikit-learn's GaussianNB on the counts of the most frequent words."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._rows = {entry.path: number for number, entry in enumerate(entries)}
        mails = (_mail(entry.path) for entry in entries)
        self._counts = CountVectorizer().fit_transform(f"{m.subject} {m.text}" for m in mails)
        self._learnt: list[Entry] = []

    def learn(self, entries: Sequence[Entry]) -> None:
        self._learnt += entries

    def score(self, entries: Sequence[Entry]) -> list[float]:
        learnt, scored = (
            self._counts[[self._rows[entry.path] for entry in each]]
            for each in (self._learnt, entries)
        )
        words = np.argsort(np.ravel(learnt.sum(0)), kind="stable")[-_TUTORIAL_WORDS:]
        fitted = GaussianNB().fit(learnt[:, words].toarray(), [e.is_spam for e in self._learnt])
        return np.diff(fitted.predict_joint_log_proba(scored[:, words].toarray())).ravel().tolist()
