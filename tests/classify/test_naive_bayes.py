"""The figures are those of common Naive Bayes tutorials."""

import math
import random

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from spamd.classify.naive_bayes import likelihoods
from spamd.classify.odds import probability_of
from tests.classify.models import probability, score, textbook, with_body

UNSMOOTHED = {"counting": "presence", "smoothing": 0}


def having(word, count, total):
    return [word] * count + ["other"] * (total - count)


@pytest.mark.parametrize(("prior", "posterior"), [(0.5, 0.4), (0.75, 2 / 3)])
def test_bayes_rule(prior, posterior):
    four, six = having("word", 4, 10), having("word", 6, 10)
    assert probability(textbook(four, six, prior=prior, **UNSMOOTHED), "word") == approx(posterior)
    other_class = textbook(six, four, prior=1 - prior, **UNSMOOTHED)
    assert probability(other_class, "word") == approx(1 - posterior)


def test_evidence_piece_by_piece_equals_all_at_once():
    spam, ham = ["a a b", "a c"], ["b b c", "c c a", "b"]
    belief = 0.3
    for word in "abca":
        belief = probability(textbook(spam, ham, prior=belief), word)
    assert belief == approx(probability(textbook(spam, ham, prior=0.3), "a b c a"))


def test_one_word():
    model = textbook(having("free", 15, 20), having("free", 5, 80), **UNSMOOTHED)
    assert probability(model, "free") == approx(0.75)


def test_multinomial():
    model = textbook(["A B B" + " c" * 7], ["A A A A A A", "B", "c " * 7], smoothing=0)
    assert probability(model, "A B") == approx(0.1788, abs=5e-5)
    assert probability(model, "A B") == approx(0.005 / (0.005 + 0.02296), abs=5e-5)
    assert probability(model, "B A") == probability(model, "A B")
    assert probability(model, "A A B") < probability(model, "A B")


def test_presence():
    model = textbook(having("win", 900, 1368), having("win", 30, 4360), counting="presence")
    assert probability(model, "never seen") == approx(0.2388, abs=5e-5)
    assert probability(model, "win win win") == probability(model, "win unseen") > 0.9


def test_word_spamicity():
    model = textbook(having("prize", 8, 318), having("prize", 0, 352), counting="presence")
    spam_prior = probability_of(model.summary.prior_log_odds)
    (in_spam,) = likelihoods(np.array([8]), 318, model.summary.recipe)
    (in_ham,) = likelihoods(np.array([0]), 352, model.summary.recipe)
    assert in_spam * spam_prior + in_ham * (1 - spam_prior) == approx(0.0148330, abs=5e-8)
    assert probability(model, "prize") == approx(0.8999456, abs=5e-8)


def test_strongest_word():
    spam, ham = having("prize", 8, 318), having("agenda", 300, 352)
    model = textbook(spam, ham, counting="presence", combining="strongest-word")
    assert probability(model, "agenda prize other unseen") == approx(0.8999456, abs=5e-8)
    assert probability(model, "agenda unseen") < 0.01
    assert probability(model, "unseen") == approx(318 / 670)


@pytest.mark.parametrize("smoothing", [0, 1])
def test_underflow_and_zeros(smoothing):
    many = " ".join(f"w{number}" for number in range(50_000))
    model = textbook([many], ["agenda"] * 3, counting="presence", smoothing=smoothing)
    assert 1000 < score(model, with_body(many)) < math.inf
    assert 0 < probability(model, "agenda") < probability(model, "w1") < 1


def test_subject_words_count_and_other_headers_do_not():
    model = textbook(["prize"], ["agenda"])
    assert score(model, b"Subject: PRIZE\nTo: agenda\n\n") == score(model, b"\nprize") > 0


def random_texts(count, skew, seed):
    chance, words = random.Random(seed), [f"word{number}" for number in range(300)]
    weights = [(rank + 1) ** skew for rank in range(len(words))]
    return [" ".join(chance.choices(words, weights, k=chance.randint(1, 40))) for _ in range(count)]


SPAM, HAM, UNSEEN = random_texts(40, -1, 1), random_texts(70, 0.5, 2), random_texts(50, 0, 3)
LABELS = [1] * len(SPAM) + [0] * len(HAM)


@pytest.mark.parametrize("smoothing", [1, 0.1])
@pytest.mark.parametrize("prior", ["learnt", 0.8])
def test_multinomial_agrees_with_scikit_learn(smoothing, prior):
    counter = CountVectorizer()
    oracle = MultinomialNB(alpha=smoothing, class_prior=None if prior == "learnt" else [0.2, 0.8])
    oracle.fit(counter.fit_transform(SPAM + HAM), LABELS)
    joint = oracle.predict_joint_log_proba(counter.transform(UNSEEN))
    model = textbook(SPAM, HAM, smoothing=smoothing, prior=prior)
    scores = [score(model, with_body(text)) for text in UNSEEN]
    assert scores == approx(joint[:, 1] - joint[:, 0], abs=1e-5)


def test_presence_agrees_with_scikit_learn_on_the_words_that_are_present():
    counter = CountVectorizer(binary=True)
    oracle = BernoulliNB().fit(counter.fit_transform(SPAM + HAM), LABELS)
    joint = counter.transform(UNSEEN) @ oracle.feature_log_prob_.T + oracle.class_log_prior_
    model = textbook(SPAM, HAM, counting="presence")
    scores = [score(model, with_body(text)) for text in UNSEEN]
    assert scores == approx(joint[:, 1] - joint[:, 0], abs=1e-5)
