"""Models made and used through the functions that `train` and `score` call."""

import tempfile

from spamd.classify.learner import Learner, extract
from spamd.classify.model import Sample
from spamd.classify.odds import probability_of
from spamd.classify.scoring import log_odds
from spamd.config.training import NaiveBayes, Training
from spamd.mail.message import parse_mail
from spamd.training.fitting import recipe_for


def samples(spam, ham):
    labelled = [(True, raw) for raw in spam] + [(False, raw) for raw in ham]
    labelled.sort(key=lambda pair: pair[1][::-1])
    return [Sample(is_spam, parse_mail(raw)) for is_spam, raw in labelled]


def fitted(learnt, recipe):
    with tempfile.TemporaryFile() as scratch:
        return Learner((extract(each, recipe) for each in learnt), recipe, scratch).fit()


def textbook(spam, ham, **settings):
    """From the bodies of messages."""
    recipe = recipe_for(Training(classifier="naive-bayes", naive_bayes=NaiveBayes(**settings)))
    return fitted(samples(map(with_body, spam), map(with_body, ham)), recipe)


def default(spam, ham, **settings):
    recipe = recipe_for(Training(**settings))
    return fitted(samples(spam, ham), recipe)


def with_body(text):
    return f"\n{text}".encode()


def score(model, raw):
    return log_odds(model, parse_mail(raw))


def probability(model, text):
    return probability_of(score(model, with_body(text)))
