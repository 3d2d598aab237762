"""Fail if the errors on the shared corpus grow. Each limit is a little above today's figure."""

import random

import numpy as np
import pytest

from bench import corpus, evasion
from bench.libraries import Ours
from bench.replay import WARM_UP, by_label, few_of, mislabelled, reordered, replay
from spamd.classify.measures import log_loss, one_minus_auc
from spamd.classify.odds import log_odds_of
from tests.classify.models import score

TAG = log_odds_of(0.95)


@pytest.fixture(scope="module")
def entries(corpora):
    return corpus.load(corpora / "spamassassin/index")


def test_in_time_order(entries):
    spam, ham = by_label(replay(Ours(entries), entries, 1000), entries)
    assert one_minus_auc(spam, ham) < 0.00134  # half of bogofilter's, with smaller steps
    assert log_loss(spam, ham) < 0.05
    assert (ham >= TAG).mean() < 0.004
    assert (spam < TAG).mean() < 0.13
    assert ham.max() < log_odds_of(0.999)


def test_with_wrong_labels(entries):
    order = reordered(entries, 0)
    taught = mislabelled(order, 0)
    spam, ham = by_label(replay(Ours(taught), taught, 2100), order)
    assert one_minus_auc(spam, ham) < 0.0012


def test_with_few_samples(entries):
    errors = []
    for seed in range(4):
        order = reordered(entries, seed)
        young = Ours(few := few_of(order, seed))
        young.learn(few)
        errors.append(one_minus_auc(*by_label(young.score(order[WARM_UP:]), order)))
    assert np.mean(errors) < 0.009


def test_under_evasion(entries):
    learnt, later = Ours(entries[:3000]), entries[3000:]
    learnt.learn(entries[:3000])
    model, chance = learnt.model(), random.Random(0)
    spam, ham = ([e.path.read_bytes() for e in later if e.is_spam == k][::4] for k in (True, False))
    letters = [(evasion.read_letter(raw), evasion.ham_text(ham, chance)) for raw in spam]
    usual = np.mean([score(model, raw) >= TAG for raw in spam])
    falls = {
        title: usual - np.mean([score(model, evade(*each, chance)) >= TAG for each in letters])
        for title, evade in (evasion.EVASIONS | evasion.VISIBLE).items()
    }
    allowed = dict.fromkeys(evasion.EVASIONS, 0.03) | dict.fromkeys(evasion.VISIBLE, 0.35)
    assert {title: fall for title, fall in falls.items() if fall > allowed[title]} == {}
