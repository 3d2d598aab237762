"""Share a message's log-odds out among its words, headers and domains."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify import naive_bayes
from spamd.classify.features import group_scales, weighted_features
from spamd.classify.folding import folded
from spamd.classify.grams import MARK, OPENING_GRAMS, grams_of, slots_in
from spamd.classify.header_words import named_header_slots
from spamd.classify.identity import named_identity_slots
from spamd.classify.model import Model
from spamd.classify.scoring import Kind, deciding_readings
from spamd.classify.table import HEADING, OPENING, TEXT, WORDS, Slots
from spamd.classify.view import HEADING_CHARS, view_of
from spamd.classify.words import slots_of_words
from spamd.mail.message import Mail

MAX_EXPLAINED_CHARS = 50_000
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
_JOINERS = "\u00ad\u0300-\u036f\u0900-\u0dff\u200b-\u200f\u2060\ufeff"
_TOKEN = (  # compiled on first use, since that takes 5 ms
    rf"([{_UNSPACED}]{{1,4}}|(?:[^\W{_UNSPACED}]|[{_JOINERS}]){{1,40}}|[^\w\s]{{1,20}})\s*+"
)
_NOTABLE = 0.005
_REST = "the rest of the text"

Source = Literal["word", "header", "domain", "other"]


class Part(Struct):
    kind: Source
    text: str
    log_odds: float
    spam: int | None
    """Its count in the samples. None where the model keeps none."""
    ham: int | None


@dataclass(frozen=True, slots=True)
class Explanation:
    log_odds: float
    reading: Kind
    parts: list[Part]
    """The most like spam first. They add up to the log-odds."""
    pieces: list[tuple[str, float]]
    """The subject and the text that were read, as words with what each adds there."""


def explain(model: Model, mail: Mail) -> Explanation:
    (reading,) = deciding_readings(model, [mail])
    ledger = _Ledger(model)
    is_weighted = model.summary.recipe.classifier == "weighted"
    pieces = (_weighted if is_weighted else _textbook)(model, reading.mail, ledger)
    ledger.add("other", "the prior", model.summary.prior_log_odds)
    if reading.kind == "passage":
        rest = reading.log_odds - sum(part.log_odds for part in ledger.parts.values())
        ledger.add("other", "for reading only a passage", rest)
    parts = sorted(ledger.parts.values(), key=lambda part: -part.log_odds)
    return Explanation(reading.log_odds, reading.kind, parts, pieces)


def strongest(explanation: Explanation, count: int) -> tuple[list[Part], list[Part]]:
    """Those that speak most for spam, and those that speak most for ham."""
    parts = explanation.parts
    return (
        [part for part in parts[:count] if part.log_odds >= _NOTABLE],
        [part for part in parts[::-1][:count] if part.log_odds <= -_NOTABLE],
    )


class _Ledger:
    def __init__(self, model: Model) -> None:
        self.parts: dict[tuple[Source, str], Part] = {}
        self._table = model.table

    def add(self, kind: Source, text: str, log_odds: float, slot: int | None = None) -> None:
        part = self.parts.setdefault((kind, text), Part(kind, text, 0.0, None, None))
        part.log_odds += log_odds
        if slot is not None and part.spam is None:
            part.spam, part.ham = int(self._table.spam[slot]), int(self._table.ham[slot])


def _textbook(model: Model, mail: Mail, ledger: _Ledger) -> list[tuple[str, float]]:
    shares = {}
    for word, slot, log_odds, count in naive_bayes.evidence_by_word(model, mail):
        ledger.add("word", word, log_odds, slot)
        shares[word] = log_odds / count
    text = f"{model.summary.recipe.subject(mail.subject)}\n{mail.text}"[:MAX_EXPLAINED_CHARS]
    return [(token[0], shares.get(folded(token[1]), 0.0)) for token in re.finditer(_TOKEN, text)]


def _weighted(model: Model, mail: Mail, ledger: _Ledger) -> list[tuple[str, float]]:
    view = view_of(mail, model.summary.recipe)
    features = weighted_features([mail], model.summary.recipe)
    worth = model.table.weights[features.slots] * group_scales(features.sizes)[0].repeat(
        features.sizes[0]
    )

    def shared_out(slots: Slots) -> NDArray[np.float64]:
        """A feature counts once, so all its occurrences share its worth."""
        places = features.slots.searchsorted(slots).clip(max=len(worth) - 1)
        is_counted = features.slots[places] == slots
        occurrences = np.bincount(places, is_counted, len(worth)).clip(1)
        shares: NDArray[np.float64] = (worth / occurrences)[places] * is_counted
        return shares

    named: dict[Source, list[tuple[str, int]]] = {
        "header": named_header_slots(view),
        "domain": list(named_identity_slots(view)),
    }
    for kind, pairs in named.items():
        shares = shared_out(np.array([slot for _, slot in pairs], np.uint32)).tolist()
        for (name, slot), share in zip(pairs, shares, strict=True):
            ledger.add(kind, name, share, slot)

    hashes, _, kept = grams_of([view.heading])
    in_heading = shared_out(slots_in(HEADING, hashes))
    for token, share in _by_token(view.heading, kept, in_heading):
        if token:
            field = "from" if token.start() > len(view.subject[:HEADING_CHARS]) else "subject"
            ledger.add("header", f"{field}: {token[1].lower()}", share)
        else:
            ledger.add("header", "has subject", share)

    hashes, _, kept = grams_of([view.text])
    in_text = shared_out(slots_in(TEXT, hashes))
    in_text[:OPENING_GRAMS] += shared_out(slots_in(OPENING, hashes[:OPENING_GRAMS]))
    text = f"{view.subject}\n{mail.text} "
    return _add_words(model, list(_by_token(text, kept, in_text)), ledger)


def _add_words(
    model: Model, tokens: list[tuple[re.Match[str] | None, float]], ledger: _Ledger
) -> list[tuple[str, float]]:
    totals: dict[str, float] = defaultdict(float)
    pieces = []
    for token, share in tokens:
        if token:
            totals[token[1].lower()] += share
            pieces.append((token[0], share))
        else:
            ledger.add("other", _REST if pieces else "no text", share)
    words = [folded(word) for word in totals]
    for (word, share), plain, slot in zip(
        totals.items(), words, slots_of_words(words, WORDS).tolist(), strict=True
    ):
        is_counted = plain.isalnum() and not re.match(f"[{_UNSPACED}]", word)
        ledger.add("word", word, share, slot if is_counted else _rarest_gram(model, word))
    return pieces


def _rarest_gram(model: Model, word: str) -> int | None:
    """No more samples than have that can have the whole word."""
    inner = slots_in(TEXT, grams_of([f"{word} "]).hashes[len(MARK) : -4])
    counts = model.table.spam[inner] + model.table.ham[inner]
    return int(inner[counts.argmin()]) if len(inner) else None


def _by_token(
    text: str, kept: NDArray[np.bool_], shares: NDArray[np.float64]
) -> Iterator[tuple[re.Match[str] | None, float]]:
    """Each 4-gram's share goes to its four bytes. None stands for what is past the limit."""
    shown = text[:MAX_EXPLAINED_CHARS]
    tokens = list(re.finditer(_TOKEN, shown))
    sizes = {letter: len(folded(letter).encode()) for letter in set(shown)}
    ends = np.cumsum([len(MARK), *map(sizes.__getitem__, shown)])
    by_byte = np.zeros(len(kept) + 1)
    by_byte[1:][kept] = np.convolve(shares, np.full(4, 0.25))
    totals = by_byte.cumsum()
    cuts = [0.0, *totals[ends[[token.end() for token in tokens]]].tolist()]
    if tokens and len(shown) == len(text):
        cuts[-1] = float(totals[-1])
    yield from zip(tokens, np.diff(cuts).tolist(), strict=True)
    if not tokens or len(shown) < len(text):
        yield None, float(totals[-1]) - cuts[-1]
