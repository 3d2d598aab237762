"""`spamd explain`."""

import argparse
import json
import re
import sys
from collections.abc import Iterator

import msgspec
from rich.console import Console
from rich.text import Text

from spamd.classify.explanation import Explanation, Part, explain, strongest
from spamd.classify.model import Model
from spamd.classify.model_file import ModelError
from spamd.cli.skips import Skips
from spamd.cli.teaching import teachers, teaching_json, teaching_lines
from spamd.cli.terminal import USAGE, CommandError, add_config_option, warn
from spamd.config.load import find_config, load_settings
from spamd.filtering.filter import GTUBE, Filter
from spamd.filtering.verdict import PARTLY_READ, Verdict
from spamd.mail.canonical import bytes_needed
from spamd.mail.delivery import read_delivery
from spamd.mail.message import as_shown
from spamd.mail.printable import printable
from spamd.mailboxes.paths import STANDARD_INPUT, list_files
from spamd.mailboxes.reading import Message, read_messages
from spamd.state.models import load_model, model_folder
from spamd.training.labels.updating import read_labelled
from spamd.training.lookup import Found, among_samples, in_folders
from spamd.training.store.database import StoreError

_READINGS = {
    "shown": "This is without the text that it hides from its reader.",
    "passage": "Its headers look like spam, so the worst passage of its long text was read alone.",
}
_TINTED_WORDS = 1000
_FAINTEST = 0.05


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a message")
    parser.add_argument(
        "--top", metavar="N", type=int, default=12, help="show so many parts each way (default: 12)"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--message-id", metavar="ID", help="find it among the samples and the configured folders"
    )
    which.add_argument("path", metavar="PATH", nargs="?", help="a message; - reads standard input")
    parser.epilog = (
        "The parts are in log-odds, and add up to the message's. "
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
        "text": as_shown(found.mail).text,
        "parts": msgspec.to_builtins(explanation.parts),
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
    if GTUBE in found.mail.text:
        print("It holds the GTUBE test string, and so is spam whatever its parts add up to.")
    if explanation.reading in _READINGS:
        print(_READINGS[explanation.reading])
    samples = f"of {model.summary.spam_samples:,} and {model.summary.ham_samples:,}"
    print(f"\nLog-odds {'Spam':>8} {'Ham':>8}  {samples}")
    for_spam, for_ham = strongest(explanation, top)
    shown = [*for_spam, *reversed(for_ham)]
    rest = explanation.log_odds - sum(part.log_odds for part in shown)
    others = Part(
        "other", f"{len(explanation.parts) - len(shown):,} smaller parts", rest, None, None
    )
    for part in (*for_spam, others, *reversed(for_ham)):
        spam, ham = ("" if count is None else f"{count:,}" for count in (part.spam, part.ham))
        kind = "" if part.kind == "other" else part.kind
        print(f"{part.log_odds:+8.2f} {spam:>8} {ham:>8}  {kind:<7}{printable(part.text)}")
    print()
    if sys.stdout.isatty():
        Console().print(_tinted(explanation.pieces[:_TINTED_WORDS]), end="\n\n")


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
