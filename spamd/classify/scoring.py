"""Score mail with a model, in the way that the model's own recipe says.

A sender chooses what to hide and what to add, so some messages are read in several ways, and the
reading that looks most like spam counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from spamd.classify import naive_bayes
from spamd.classify.batches import batches
from spamd.classify.features import weighted_features
from spamd.classify.model import Model
from spamd.classify.table import GROUPS, HEADERS, HEADING
from spamd.mail.links import link_hosts
from spamd.mail.message import Mail

Kind = Literal["shown", "unhidden", "beginning", "end"]

EXCERPT_CHARS = 1000
_EXCERPT_COST = 1.5
"""In log-odds. Many a long ham has some passage that reads like spam."""
_MOST_BY_AN_EXCERPT = 5.0
"""A probability of 0.993: enough to tag, and too little to reject at."""
_HEADER_GROUPS = GROUPS.index(HEADERS), GROUPS.index(HEADING)


class Reading(NamedTuple):
    kind: Kind
    mail: Mail
    log_odds: float


def log_odds(model: Model, mails: Sequence[Mail]) -> list[float]:
    """The log-odds of spam for each message in one of `batches`."""
    return [reading.log_odds for reading in deciding_readings(model, mails)]


def deciding_readings(model: Model, mails: Sequence[Mail]) -> list[Reading]:
    prior, recipe = model.summary.prior_log_odds, model.summary.recipe
    if recipe.classifier == "naive-bayes":
        return [Reading("shown", m, prior + naive_bayes.evidence(model, m)) for m in mails]

    def weighed(batch: Sequence[Mail]) -> list[list[float]]:
        rows: list[list[float]] = (
            weighted_features(batch, recipe).weigh(model.table.weights).tolist()
        )
        return rows

    best = []
    others: list[tuple[int, Kind, Mail]] = []
    for number, (mail, groups) in enumerate(zip(mails, weighed(mails), strict=True)):
        best.append(Reading("shown", mail, prior + sum(groups)))
        if mail.unhidden:
            others.append((number, "unhidden", mail.unhidden))
        is_suspect = groups[_HEADER_GROUPS[0]] + groups[_HEADER_GROUPS[1]] > 0
        if is_suspect and best[-1].log_odds < _MOST_BY_AN_EXCERPT:
            others += [(number, *excerpt) for excerpt in _excerpts(mail)]
    for batch in batches(others, lambda other: len(other[2].text)):
        for (number, kind, mail), groups in zip(
            batch, weighed([m for *_, m in batch]), strict=True
        ):
            score = prior + sum(groups)
            if kind != "unhidden":
                score = min(score - _EXCERPT_COST, _MOST_BY_AN_EXCERPT)
            if score > best[number].log_odds:
                best[number] = Reading(kind, mail, score)
    return best


def _excerpts(mail: Mail) -> Iterator[tuple[Kind, Mail]]:
    """Harmless text before or after the spam would otherwise outweigh it."""
    text = " ".join(mail.text.split()) if len(mail.text) > 3 * EXCERPT_CHARS else ""
    if len(text) > 3 * EXCERPT_CHARS:
        ends: dict[Kind, str] = {"beginning": text[:EXCERPT_CHARS], "end": text[-EXCERPT_CHARS:]}
        for kind, excerpt in ends.items():
            yield kind, replace(mail, text=excerpt, link_hosts=link_hosts(excerpt), unhidden=None)
