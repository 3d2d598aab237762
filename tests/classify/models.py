"""Models made and used through the functions that `train` and `score` call."""

import io

from spamd.classify.learner import Learner
from spamd.classify.model import Sample
from spamd.classify.odds import probability_of
from spamd.classify.scoring import log_odds
from spamd.config.training import NaiveBayes, Training
from spamd.mail.message import parse_mails
from spamd.training.fitting import recipe_for


def samples(spam, ham):
    labelled = [(True, raw) for raw in spam] + [(False, raw) for raw in ham]
    labelled.sort(key=lambda pair: pair[1][::-1])
    return [Sample(is_spam, parse_mails([raw])[0]) for is_spam, raw in labelled]


def textbook(spam, ham, **settings):
    """From the bodies of messages."""
    recipe = recipe_for(Training(classifier="naive-bayes", naive_bayes=NaiveBayes(**settings)))
    return Learner(samples(map(with_body, spam), map(with_body, ham)), recipe, io.BytesIO()).fit()


def default(spam, ham, **settings):
    recipe = recipe_for(Training(**settings))
    return Learner(samples(spam, ham), recipe, io.BytesIO()).fit()


def with_body(text):
    return f"\n{text}".encode()


def score(model, raw):
    return log_odds(model, parse_mails([raw]))[0]


def probability(model, text):
    return probability_of(score(model, with_body(text)))
