"""Fail if the errors on the shared corpus grow. Each limit is a little above today's figure."""

import random

import numpy as np
import pytest

from bench import corpus, evasion, mailbox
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
    assert one_minus_auc(spam, ham) < 0.0015  # the benchmark's smaller steps give less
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
    assert np.mean(errors) < 0.01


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
    allowed = 0.12
    assert {title: fall for title, fall in falls.items() if fall > allowed} == {}


@pytest.fixture(scope="module")
def modern(corpora):
    return corpus.load(corpora / "modern-mailbox/index")


def test_on_todays_mail(modern):
    results = [mailbox.our_scores(mailbox.split(modern, 100, seed)) for seed in range(10)]
    spam, ham = map(np.concatenate, zip(*results, strict=True))
    assert np.mean([one_minus_auc(*each) for each in results]) < 0.014
    assert (spam < TAG).mean() < 0.2
    assert (ham >= TAG).mean() < 0.02
    assert ham.max() < log_odds_of(0.99)


def test_on_todays_mail_under_evasion(modern):
    found = [mailbox.recalls(modern, seed) for seed in range(3)]
    kept = {
        title: sum(f[title] for f in found) / sum(f["None"] for f in found) for title in found[0]
    }
    assert min(kept[title] for title in evasion.PADDINGS) > 0.85
    assert kept["The headers of a learnt ham"] > 0.4
