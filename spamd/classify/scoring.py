"""Score mail with a model, in the way that the model's own recipe says.

A sender chooses what to hide and what to add, so some messages are read in several ways, and the
reading that looks most like spam counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.classify import naive_bayes
from spamd.classify.batches import batches
from spamd.classify.features import weighted_features
from spamd.classify.folding import folded
from spamd.classify.grams import grams_of_folded, slots_in
from spamd.classify.model import Model
from spamd.classify.table import GROUPS, HEADERS, HEADING, TEXT
from spamd.mail.links import link_hosts
from spamd.mail.message import Mail, as_shown

Kind = Literal["whole", "shown", "passage"]

_STEP_CHARS = 250
_STEPS_A_PASSAGE = (2, 3, 4)
_PIECE_CHARS = 256 * _STEP_CHARS  # taken at once, which bounds the memory
_LONG_CHARS = 3000
_PASSAGE_COST = 1.5
"""In log-odds. Many a long ham has some passage that reads like spam."""
_SURE_ENOUGH = 5.0
"""A probability of 0.993. Above it no other reading is tried, and a passage reaches no higher."""
_CLEARLY_HAM = -1.5
"""What the headers add. Looking for hidden text in every known newsletter would halve the speed."""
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
        return [Reading("whole", m, prior + naive_bayes.evidence(model, m)) for m in mails]

    def weighed(batch: Sequence[Mail]) -> list[list[float]]:
        rows: list[list[float]] = (
            weighted_features(batch, recipe).weigh(model.table.weights).tolist()
        )
        return rows

    best = []
    others: list[tuple[int, Kind, Mail]] = []
    for number, (mail, groups) in enumerate(zip(mails, weighed(mails), strict=True)):
        best.append(Reading("whole", mail, prior + sum(groups)))
        if best[-1].log_odds < _SURE_ENOUGH:
            headers = groups[_HEADER_GROUPS[0]] + groups[_HEADER_GROUPS[1]]
            others += [(number, *other) for other in _other_readings(model, mail, headers)]
    for batch in batches(others, lambda other: len(other[2].text)):
        for (number, kind, mail), groups in zip(
            batch, weighed([m for *_, m in batch]), strict=True
        ):
            score = prior + sum(groups)
            if kind == "passage":
                score = min(score - _PASSAGE_COST, _SURE_ENOUGH)
            if score > best[number].log_odds:
                best[number] = Reading(kind, mail, score)
    return best


def _other_readings(model: Model, mail: Mail, headers: float) -> Iterator[tuple[Kind, Mail]]:
    if headers > _CLEARLY_HAM and (shown := as_shown(mail)) is not mail:
        yield "shown", shown
    if headers > 0 and (passage := _worst_passage(model, mail)):
        yield "passage", passage


def _worst_passage(model: Model, mail: Mail) -> Mail | None:
    """Of a long text. Harmless text around the spam would otherwise outweigh it."""
    if len(mail.text) <= _LONG_CHARS:
        return None
    text = " ".join(" ".join(piece.split()) for piece in _cut(mail.text, _PIECE_CHARS))
    if len(text) <= _LONG_CHARS:
        return None
    steps = _cut(text, _STEP_CHARS)
    sums = np.concatenate([_step_weights(model, piece) for piece in _cut(text, _PIECE_CHARS)])
    totals = {count: np.convolve(sums, np.ones(count), "valid") for count in _STEPS_A_PASSAGE}
    count = max(totals, key=lambda count: totals[count].max())
    first = int(totals[count].argmax())
    passage = "".join(steps[first : first + count])
    return replace(mail, text=passage, link_hosts=link_hosts(passage))


def _step_weights(model: Model, text: str) -> NDArray[np.float32]:
    hashes, marks, _ = grams_of_folded(
        folded(" \n".join(_cut(text, _STEP_CHARS)) + " ").split("\n")
    )
    return np.add.reduceat(model.table.weights.take(slots_in(TEXT, hashes)), marks[:-1])


def _cut(text: str, size: int) -> list[str]:
    return [text[at : at + size] for at in range(0, len(text), size)]
