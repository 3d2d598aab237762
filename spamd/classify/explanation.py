"""Share a message's log-odds out among its words, headers and domains."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from spamd.classify import naive_bayes
from spamd.classify.features import Features, group_scales, weighted_features
from spamd.classify.folding import folded
from spamd.classify.grams import MARK, OPENING_GRAMS, grams_of, slots_in
from spamd.classify.header_words import field_phrase, named_header_slots
from spamd.classify.identity import named_identity_slots
from spamd.classify.layout import named_layout_slots
from spamd.classify.ledger import Explanation, Group, Ledger, Part, Source
from spamd.classify.model import Model
from spamd.classify.passages import worst_passage
from spamd.classify.readings import PASSAGE, Reading
from spamd.classify.shapes import OF_BODY, OF_SENDER, measure
from spamd.classify.table import HEADING, LINKS, OPENING, SENDER, SLOTS, TEXT, WORDS, Slots
from spamd.classify.view import HEADING_CHARS, View, view_of
from spamd.classify.words import slots_of_words
from spamd.mail.message import Mail

MAX_EXPLAINED_CHARS = 50_000
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
_JOINERS = "\u00ad\u0300-\u036f\u0900-\u0dff\u200b-\u200f\u2060\ufeff"
_TOKEN = (  # compiled on first use, since that takes 5 ms
    rf"([{_UNSPACED}]{{1,4}}|(?:[^\W{_UNSPACED}]|[{_JOINERS}]){{1,40}}|[^\w\s]{{1,20}})\s*+"
)
_REST = "the rest of the text"
_WORDS_A_PHRASE = 12
_END_OF_PHRASE = re.compile(r"[.!?;:|。！？，]\s|[。！？，]|\n\s*\n")
_WORDS_OF_FEATURES_3 = range(TEXT.stop, SLOTS)


def explain(model: Model, mail: Mail) -> Explanation:
    ledger, summary = Ledger(model), model.summary
    if summary.recipe.classifier == "naive-bayes":
        ledger.add_other("base", "the prior", summary.prior_log_odds)
        pieces = _textbook(model, mail, ledger)
        return ledger.close(
            summary.prior_log_odds + naive_bayes.evidence(model, mail), "whole", pieces
        )
    features = weighted_features([mail], summary.recipe)
    sums = features.weigh(model.table.weights)
    by_reading = model.scale.by_reading(sums)[0]
    number = int(by_reading.argmax())
    reading, log_odds = model.scale.readings[number], float(by_reading[number])
    ledger.add_other("base", "the prior", reading.offset)
    if caution := log_odds - float(model.scale.evidence(sums)[0, number]):
        ledger.add_other("base", "caution with high scores", caution)
    view, worth = view_of(mail, summary.recipe), _Worth(model, features, reading)
    _add_named(view, features.grams.text(0), worth, ledger)
    _add_heading(view, worth, ledger)
    return ledger.close(log_odds, reading.kind, _add_text(model, view, mail, worth, ledger))


class _Worth:
    """What each feature of one message adds, in one reading."""

    def __init__(self, model: Model, features: Features, reading: Reading) -> None:
        sizes, factors = features.sizes[0], np.array(reading.factors[:PASSAGE])
        self._weights, self._passage_factor = model.table.weights, reading.factors[PASSAGE]
        self._slots = features.slots
        self._worth = self._weights[self._slots] * (group_scales(sizes) * factors).repeat(sizes)
        self._is_read = (factors != 0).repeat(sizes)

    def reads(self, slot: int) -> bool:
        return bool(self._is_read.take(self._slots.searchsorted(slot), mode="clip"))

    def shared_out(self, slots: Slots) -> NDArray[np.float64]:
        """A feature counts once, so all its occurrences share its worth."""
        places = self._slots.searchsorted(slots).clip(max=len(self._slots) - 1)
        is_counted = self._slots[places] == slots
        occurrences = np.bincount(places, is_counted, len(self._slots)).clip(1)
        shares: NDArray[np.float64] = (self._worth / occurrences)[places] * is_counted
        return shares

    def in_text(self, hashes: Slots) -> NDArray[np.float64]:
        """For each of its 4-grams."""
        slots = slots_in(TEXT, hashes)
        shares = self.shared_out(slots)
        shares[:OPENING_GRAMS] += self.shared_out(slots_in(OPENING, hashes[:OPENING_GRAMS]))
        if self._passage_factor:
            places, scale = worst_passage(slots, self._weights.take)
            shares[places] += self._weights[slots[places]] * (scale * self._passage_factor)
        return shares


def _textbook(model: Model, mail: Mail, ledger: Ledger) -> list[tuple[str, float]]:
    shares = {}
    for word, slot, log_odds, count in naive_bayes.evidence_by_word(model, mail):
        ledger.add("text", word, ledger.part("word", word, slot), log_odds)
        shares[word] = log_odds / count
    text = f"{model.summary.recipe.subject(mail.subject)}\n{mail.text}"[:MAX_EXPLAINED_CHARS]
    return [(token[0], shares.get(folded(token[1]), 0.0)) for token in re.finditer(_TOKEN, text)]


def _add_named(view: View, folded_text: bytes, worth: _Worth, ledger: Ledger) -> None:
    of_sender, of_body = measure(view, folded_text)
    sources: list[tuple[Group, Source, Iterable[tuple[str, str, int]]]] = [
        ("headers", "header", named_header_slots(view)),
        ("sender", "domain", named_identity_slots(view)),
        ("sender", "other", OF_SENDER.named_slots(of_sender)),
        ("layout", "other", named_layout_slots(view)),
        ("layout", "other", OF_BODY.named_slots(of_body)),
    ]
    for group, kind, source in sources:
        named = list(source)
        shares = worth.shared_out(np.array([slot for *_, slot in named], np.uint32)).tolist()
        for (phrase, name, slot), share in zip(named, shares, strict=True):
            if share or worth.reads(slot):
                own_group = "links" if slot in LINKS else group
                ledger.add(own_group, phrase, ledger.part(kind, name, slot), share)


def _add_heading(view: View, worth: _Worth, ledger: Ledger) -> None:
    if not worth.reads(HEADING.start):
        return
    subject, sender = view.subject[:HEADING_CHARS], view.sender[:HEADING_CHARS]
    for region, text, sender_from in (
        (HEADING, view.heading, len(subject)),
        (SENDER, f"{sender} ", 0),
    ):
        grams = grams_of([text])
        shares = worth.shared_out(slots_in(region, grams.hashes))
        for token, share in _by_token(text, grams.kept, shares):
            field = "subject" if token and token.start() < sender_from else "from"
            name = f"{field}: {token[1].lower() if token else 'nothing'}"
            ledger.add(
                "headers",
                field_phrase(field, subject if field == "subject" else sender),
                ledger.part("header", name),
                share,
            )


def _add_text(
    model: Model, view: View, mail: Mail, worth: _Worth, ledger: Ledger
) -> list[tuple[str, float]]:
    grams, text = grams_of([view.text]), f"{view.subject}\n{mail.text} "
    tokens = []
    for token, share in _by_token(text, grams.kept, worth.in_text(grams.hashes)):
        if token:
            tokens.append((token, share))
        else:
            ledger.add_other("text", _REST if tokens else "no text", share)
    parts = _word_parts(model, {token[1].lower() for token, _ in tokens}, ledger)
    for sentence in _sentences(tokens, len(view.subject)):
        phrase = " ".join("".join(token[0] for token, _ in sentence).split())
        for token, share in sentence:
            ledger.add("text", phrase, parts[token[1].lower()], share)
    return [(token[0], share) for token, share in tokens]


def _sentences(
    tokens: list[tuple[re.Match[str], float]], subject_chars: int
) -> Iterator[list[tuple[re.Match[str], float]]]:
    """A long one comes in pieces."""
    start = 0
    for stop, (token, _) in enumerate(tokens, 1):
        is_last = stop == len(tokens) or token.start() < subject_chars < token.end()
        if is_last or stop - start == _WORDS_A_PHRASE or _END_OF_PHRASE.search(token[0]):
            yield tokens[start:stop]
            start = stop


def _word_parts(model: Model, words: set[str], ledger: Ledger) -> dict[str, Part]:
    plain = {word: folded(word) for word in sorted(words)}
    region = WORDS if model.summary.scale else _WORDS_OF_FEATURES_3
    parts = {}
    for word, slot in zip(
        plain, slots_of_words(list(plain.values()), region).tolist(), strict=True
    ):
        is_counted = plain[word].isalnum() and not re.match(f"[{_UNSPACED}]", word)
        parts[word] = ledger.part("word", word, slot if is_counted else _rarest_gram(model, word))
    return parts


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
