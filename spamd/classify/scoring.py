"""Score mail with a model, in the way that the model's own recipe says."""

from collections.abc import Sequence

from spamd.classify import naive_bayes
from spamd.classify.features import weighted_features
from spamd.classify.model import Model
from spamd.mail.message import Mail


def log_odds(model: Model, mails: Sequence[Mail]) -> list[float]:
    """The log-odds of spam for each message in one of `batches`."""
    summary = model.summary
    if summary.recipe.classifier == "naive-bayes":
        return [summary.prior_log_odds + naive_bayes.evidence(model, mail) for mail in mails]
    sums = weighted_features(mails, summary.recipe).weigh(model.table.weights)
    scores: list[float] = model.scale.log_odds(sums).tolist()
    return scores
