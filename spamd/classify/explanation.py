"""Share a message's log-odds out among its words, headers and domains."""

import re
from collections import Counter
from collections.abc import Sequence

from spamd.classify.features import Features
from spamd.classify.folding import folded
from spamd.classify.grams import MARK, gram_slots, marked_text
from spamd.classify.header_words import header_names
from spamd.classify.identity import claim_names
from spamd.classify.layout import layout_names
from spamd.classify.ledger import Explanation, Ledger, Part, Phrase, Source
from spamd.classify.model import Model
from spamd.classify.rows import MAX_EXPLAINED_BYTES, Row, merged, rows_of, strongest
from spamd.classify.scoring import Score, counted_words, score_of
from spamd.classify.shapes import OF_BODY, OF_SENDER
from spamd.classify.shares import Shares, Sharing, by_piece
from spamd.classify.table import (
    GROUPS,
    HEADERS,
    HEADING,
    IDENTITY,
    LAYOUT,
    LINKS,
    SENDER,
    SENDER_SHAPE,
    SLOTS,
    TEXT,
    WORDS,
)
from spamd.classify.words import word_slots, words_of
from spamd.mail.message import Mail

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
_JOINERS = "\u00ad\u0300-\u036f\u0900-\u0dff\u200b-\u200f\u2060\ufeff"
_TOKEN = (  # compiled on first use, since that takes 5 ms
    rf"\s*+([{_UNSPACED}]{{1,4}}|(?:[^\W{_UNSPACED}]|[{_JOINERS}]){{1,40}}|[^\w\s]{{1,20}})\s*+"
)
_WORDS_OF_FEATURES_3 = range(TEXT.stop, SLOTS)


def strongest_rows(model: Model, score: Score, count: int) -> Sequence[Row | Phrase]:
    """As `explain(...).strongest(count)`, but far faster. `weighted` needs no counts for it."""
    if not score.workings:
        return explain(model, score.mail).strongest(count)
    rows = rows_of(Sharing(*score.workings, model.table.weights), score.log_odds)
    return strongest(merged(rows), count)


def explain(model: Model, mail: Mail) -> Explanation:
    ledger, score = Ledger(model), score_of(model, mail)
    if not score.workings:
        ledger.add_other("base", "the prior", model.summary.prior_log_odds)
        return ledger.close(score.log_odds, "whole", _add_textbook_words(model, mail, ledger))
    sharing = Sharing(*score.workings, model.table.weights)
    rows = rows_of(sharing, score.log_odds)
    for row in rows.base:
        ledger.add_other(row.group, row.text, row.log_odds)
    for region, own in rows.by_region.items():
        if region is TEXT:
            pieces = _add_text(model, sharing, own, ledger)
        elif region in (HEADING, SENDER):
            _add_heading(sharing, region, own, ledger)
        else:
            _add_named(sharing, region, own, ledger)
    return ledger.close(score.log_odds, sharing.reading.kind, pieces)


def _add_textbook_words(model: Model, mail: Mail, ledger: Ledger) -> list[tuple[str, float]]:
    recipe = model.summary.recipe
    words, times = Counter(words_of(mail, recipe).split()), Counter(counted_words(model, mail))
    shares = {}
    for word, slot in zip(words, word_slots(b" ".join(words), range(SLOTS)), strict=True):
        total = model.table.weights[slot] * times.pop(slot, 0)
        ledger.add("text", word.decode(), ledger.part("word", word.decode(), slot), total)
        shares[word] = total / words[word]
    text = f"{recipe.subject(mail.subject)}\n{mail.text}"[:MAX_EXPLAINED_BYTES]
    return [
        (token[0], shares.get(folded(token[1].encode()), 0.0))
        for token in re.finditer(_TOKEN, text)
    ]


def _add_named(sharing: Sharing, region: range, rows: list[Row], ledger: Ledger) -> None:
    kind, names = _names(sharing.features, region)
    slots, shares = sharing.features.groups[GROUPS.index(region)], sharing.of_group(region)
    start = 0
    for row in rows:
        for at in range(start, row.stop):
            ledger.add(row.group, row.text, ledger.part(kind, names[at], slots[at]), shares[at])
        start = row.stop


def _names(features: Features, region: range) -> tuple[Source, list[str]]:
    """What each slot of that group stands for."""
    identity = features.identity
    if region is HEADERS:
        return "header", header_names(features.view)
    if region in (IDENTITY, LINKS):
        claims = identity.of_headers if region is IDENTITY else identity.of_links
        return "domain", claim_names(claims, identity.sender)
    if region is LAYOUT:
        return "other", layout_names(features.view)
    if region is SENDER_SHAPE:
        return "other", OF_SENDER.names(features.of_sender)
    return "other", OF_BODY.names(features.of_body)


def _add_heading(sharing: Sharing, region: range, rows: list[Row], ledger: Ledger) -> None:
    view = sharing.features.view
    text = view.heading if region is HEADING else view.short_sender
    for row, token, share in _by_token(text, rows, sharing.of_group(region)):
        name = f"{row.text.partition(':')[0]}: {token[1].lower() if token else 'nothing'}"
        ledger.add(row.group, row.text, ledger.part("header", name), share)


def _add_text(
    model: Model, sharing: Sharing, rows: list[Row], ledger: Ledger
) -> list[tuple[str, float]]:
    pieces: list[tuple[str, float]] = []
    subject_end = len(sharing.features.view.subject.encode()) + 1
    parts: dict[str, Part] = {}
    for row, token, share in _by_token(sharing.features.view.text, rows, sharing.of_group(TEXT)):
        if not token:
            ledger.add_other(row.group, row.text, share)
            continue
        if (word := token[1].lower()) not in parts:
            parts[word] = ledger.part("word", word, _slot_with_counts(model, word))
        ledger.add(row.group, row.text, parts[word], share)
        ends_subject = row.stop == subject_end and token.end() == len(token.string)
        pieces.append((token[1] + "\n" if ends_subject else token[0].lstrip(), share))
    return pieces


def _slot_with_counts(model: Model, word: str) -> int | None:
    """The word's own, or that of its rarest 4-gram: no more samples than that can have it."""
    plain = folded(word.encode())
    if plain.decode().isalnum() and not re.match(f"[{_UNSPACED}]", word):
        return word_slots(plain, WORDS if model.summary.scale else _WORDS_OF_FEATURES_3)[0]
    inner = gram_slots(marked_text(plain + b" "), TEXT)[len(MARK) : -4]
    return min(inner, key=lambda slot: model.table.spam[slot] + model.table.ham[slot], default=None)


def _by_token(
    text: bytes, rows: list[Row], shares: Shares
) -> list[tuple[Row, re.Match[str] | None, float]]:
    """None stands for a row without words, and for what is past the limit."""
    tokens: list[tuple[Row, re.Match[str] | None]] = []
    ends: list[int] = []
    for row in rows:
        at = ends[-1] if ends else 0
        shown = text[at : row.stop].decode() if at < MAX_EXPLAINED_BYTES else ""
        for token in (*re.finditer(_TOKEN, shown),) or (None,):
            at += len(token[0].encode()) if token else 0
            tokens.append((row, token))
            ends.append(at)
        ends[-1] = row.stop
    return [
        (*each, share) for each, share in zip(tokens, by_piece(shares, text, ends), strict=True)
    ]
