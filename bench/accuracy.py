"""The replay protocol: learn the first 2,000 messages, then score and learn 250 at a time."""

from collections.abc import Sequence

import numpy as np

from bench.corpus import Entry
from bench.filters import Bogofilter, Rspamd, Spamd

WARM_UP = 2000
STEP = 250


def replay(mail_filter: Spamd | Bogofilter | Rspamd, entries: Sequence[Entry]) -> list[float]:
    """The score of each message after the warm-up, given before it was learnt."""
    mail_filter.learn(entries[:WARM_UP])
    scores = []
    for start in range(WARM_UP, len(entries), STEP):
        scores += mail_filter.score(entries[start : start + STEP])
        mail_filter.learn(entries[start : start + STEP])
    return scores


def by_label(scores: Sequence[float], entries: Sequence[Entry]) -> tuple[np.ndarray, np.ndarray]:
    is_spam = np.array([entry.is_spam for entry in entries[WARM_UP:]])
    return np.array(scores)[is_spam], np.array(scores)[~is_spam]
