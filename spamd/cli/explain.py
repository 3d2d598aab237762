"""`spamd explain`."""

import argparse
import json
import re
import sys
from collections.abc import Iterator

import msgspec
from rich.cells import set_cell_size
from rich.console import Console
from rich.text import Text

from spamd.classify.explanation import explain
from spamd.classify.ledger import Explanation, Phrase
from spamd.classify.model import Model
from spamd.classify.model_file import ModelError
from spamd.classify.rows import Group
from spamd.cli.skips import Skips
from spamd.cli.teaching import teachers, teaching_json, teaching_lines
from spamd.cli.terminal import USAGE, CommandError, add_config_option, warn
from spamd.config.load import find_config, load_settings
from spamd.filtering.filter import GTUBE, Filter
from spamd.filtering.verdict import PARTLY_READ, Verdict
from spamd.mail.canonical import bytes_needed
from spamd.mail.delivery import read_delivery
from spamd.mail.printable import printable
from spamd.mailboxes.paths import STANDARD_INPUT, list_files
from spamd.mailboxes.reading import Message, read_messages
from spamd.state.models import load_model, model_folder
from spamd.training.labels.updating import read_labelled
from spamd.training.lookup import Found, among_samples, in_folders
from spamd.training.store.database import StoreError

_READINGS = {
    "passage": "Its headers and worst passage are enough, so the rest of its text does not count.",
    "content": "Its content is enough, so its headers, which anybody can copy, do not count.",
    "passage-alone": "Its worst passage is enough, so nothing else in it counts.",
}
_TITLES: dict[Group, str] = {
    "text": "Text",
    "sender": "The sender's address and domains",
    "headers": "Headers",
    "links": "Links",
    "layout": "Layout",
    "base": "The model's base",
}
_PHRASE_CHARS = 56
_PART_CHARS = 32
_TINTED_WORDS = 1000
_FAINTEST = 0.05


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a message")
    parser.add_argument(
        "--top",
        metavar="N",
        type=int,
        default=4,
        help="show so many rows each way in a group (default: 4)",
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--message-id", metavar="ID", help="find it among the samples and the configured folders"
    )
    which.add_argument("path", metavar="PATH", nargs="?", help="a message; - reads standard input")
    parser.epilog = (
        "The groups are in log-odds, and add up to the message's. "
        "A word that no sample has counts by its pieces."
    )


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(find_config(arguments.config))
    is_unnamed = arguments.path is None and arguments.message_id is None
    if "" in (arguments.path, arguments.message_id) or (is_unnamed and sys.stdin.isatty()):
        raise CommandError("name a message, or give --message-id", USAGE)
    skips, found = Skips(), None
    try:
        model = load_model(model_folder(settings))
        mail_filter = Filter(settings, model)
        with teachers(settings) as teaching_of:
            for found in _messages(arguments, mail_filter, skips):
                explanation, teaching = explain(model, found.mail), teaching_of(found.mail)
                verdict = mail_filter.scored(found.mail, explanation.log_odds)
                if arguments.json:
                    result = _json_object(found, model, verdict, explanation)
                    print(
                        json.dumps(result | {"taught": teaching_json(teaching, arguments.config)})
                    )
                else:
                    _show(found, model, verdict, explanation, max(arguments.top, 0))
                    print(*teaching_lines(teaching, arguments.config, settings), sep="\n")
    except (ModelError, StoreError) as error:
        raise CommandError(str(error)) from None
    if not found and arguments.message_id:
        raise CommandError(
            f"no sample and no configured folder has the Message-ID {arguments.message_id}"
        )
    if not (found or skips.count):
        raise CommandError(f"{arguments.path}: no mail was found in it")
    return skips.status


def _messages(arguments: argparse.Namespace, mail_filter: Filter, skips: Skips) -> Iterator[Found]:
    settings = mail_filter.settings
    if wanted := arguments.message_id:
        with read_labelled(settings) as store:
            samples = among_samples(store, wanted)
        yield from samples
        if not samples and (copy := in_folders(settings, wanted, skips)):
            yield _as_scored(copy, mail_filter)
        return
    max_bytes = bytes_needed(settings.scan.limit_bytes)
    for file in list_files(STANDARD_INPUT if arguments.path is None else arguments.path, skips):
        for message in read_messages(file, max_bytes, skips, only_mail=False):
            yield _as_scored(message, mail_filter)


def _as_scored(message: Message, mail_filter: Filter) -> Found:
    verdict, mail = mail_filter.read(message.raw)
    if not mail:
        raise CommandError(f"{message.name}: not scored: {verdict.reason}")
    if verdict.partial:
        warn(f"{message.name}: {PARTLY_READ[verdict.partial]}")
    delivery = read_delivery(message.raw)
    return Found(message.name, mail, delivery.probability(), delivery.model())


def _has_model_changed(found: Found, model: Model, verdict: Verdict) -> bool:
    if found.model:
        return found.model != model.id
    return found.probability not in (None, round(verdict.probability, 4))


def _json_object(
    found: Found, model: Model, verdict: Verdict, explanation: Explanation
) -> dict[str, object]:
    return {
        "path": printable(found.name),
        "probability": verdict.probability,
        "log_odds": verdict.log_odds,
        "verdict": verdict.name,
        "model": model.id,
        "delivered_probability": found.probability,
        "model_changed": _has_model_changed(found, model, verdict),
        "reading": explanation.reading,
        "subject": found.mail.subject,
        "text": found.mail.text,
        "parts": msgspec.to_builtins(explanation.parts),
        "phrases": msgspec.to_builtins(explanation.phrases),
        "groups": explanation.subtotals(),
    }


def _show(found: Found, model: Model, verdict: Verdict, explanation: Explanation, top: int) -> None:
    print(f"{printable(found.name)}\nSubject: {printable(found.mail.subject[:200])}")
    print(
        f"Probability {verdict.probability:.4f} ({verdict.name}), "
        f"log-odds {verdict.log_odds:+.2f}, by model {model.id}."
    )
    if _has_model_changed(found, model, verdict):
        then = f"model {found.model}" if found.model else "an earlier one"
        gave = "" if found.probability is None else f" gave {found.probability:.4f}"
        print(f"The model has changed since delivery: {then}{gave or ' scored it'}.")
    if GTUBE in found.mail.utf8:
        print("It holds the GTUBE test string, and so is spam whatever its parts add up to.")
    if explanation.reading in _READINGS:
        print(_READINGS[explanation.reading])
    samples = f"{model.summary.spam_samples:,} spam and {model.summary.ham_samples:,} ham"
    print(f"\nLog-odds{'':{_PHRASE_CHARS + 8}}Strongest part, and its count in {samples}")
    for group, subtotal in explanation.subtotals().items():
        print(f"{subtotal:+8.2f}  {_TITLES[group]}")
        shown = explanation.strongest(top, group)
        for phrase in shown:
            print(_row(phrase))
        others = sum(phrase.group == group for phrase in explanation.phrases) - len(shown)
        if shown and others:
            rest = subtotal - sum(phrase.log_odds for phrase in shown)
            print(f"{rest:+12.2f}  ({others:,} more)")
    print()
    if sys.stdout.isatty():
        Console().print(_tinted(explanation.pieces[:_TINTED_WORDS]), end="\n\n")


def _row(phrase: Phrase) -> str:
    part, text = phrase.strongest, _shortened(phrase.text, _PHRASE_CHARS)
    name = _shortened(part.text.partition(": ")[2] or part.text, _PART_CHARS)
    counts = f"{name}: {part.spam:,} and {part.ham:,}" if part.spam or part.ham else ""
    return f"{phrase.log_odds:+12.2f}  {set_cell_size(text, _PHRASE_CHARS)}  {counts}".rstrip()


def _shortened(text: str, width: int) -> str:
    line = Text(printable(text))
    line.truncate(width, overflow="ellipsis")
    return line.plain


def _tinted(pieces: list[tuple[str, float]]) -> Text:
    """Red speaks for spam and blue for ham. The scale is the message's own."""
    most = max((abs(share) for _, share in pieces), default=0) or 1
    text = Text()
    for piece, share in pieces:
        word, strength = piece.rstrip(), abs(share) / most
        pale = round(235 - 140 * strength)
        colour = f"rgb(255,{pale},{pale})" if share > 0 else f"rgb({pale},{pale + 15},255)"
        text.append(printable(word), f"black on {colour}" if strength > _FAINTEST else "")
        text.append("\n" if "\n" in piece else re.sub(r"\s+", " ", piece[len(word) :]))
    return text
