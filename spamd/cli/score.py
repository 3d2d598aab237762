"""`spamd score`."""

import argparse
import gc
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice

from msgspec import Struct

from spamd.classify.model_file import ModelError
from spamd.cli.skips import Skips
from spamd.cli.terminal import USAGE, CommandError, add_config_option, progress, warn
from spamd.config.load import find_config, load_settings
from spamd.filtering.filter import Filter
from spamd.filtering.submission import Envelope, Submission
from spamd.filtering.verdict import PARTLY_READ, Verdict
from spamd.mail.canonical import bytes_needed
from spamd.mail.printable import printable
from spamd.mailboxes.index import IndexFileError, read_index
from spamd.mailboxes.paths import STANDARD_INPUT, MailFile, OnSkip, Skip, list_files
from spamd.mailboxes.reading import Message, read_messages
from spamd.parallel.tasks import ITEMS_A_TASK, in_groups, in_parallel
from spamd.state.models import load_model, model_folder

_MANY_FILES = 256
_LEAST_TASKS = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a message")
    parser.add_argument(
        "--index",
        metavar="FILE",
        action="append",
        default=[],
        help='score the paths in a file of "spam PATH" and "ham PATH" lines',
    )
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        help="a message, a folder of them, a Maildir or an mbox; - or none reads standard input",
    )
    parser.epilog = "Prints probability, verdict and path, separated by tabs, in input order."


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(find_config(arguments.config))
    if not (arguments.paths or arguments.index) and sys.stdin.isatty():
        raise CommandError("name the mail to score, or pipe it in", USAGE)
    try:
        paths = [path for index in arguments.index for _, path in read_index(index)]
        mail_filter = Filter(settings, load_model(model_folder(settings), for_scoring=True))
    except (IndexFileError, ModelError) as error:
        raise CommandError(str(error)) from None
    paths += arguments.paths or ([] if arguments.index else [STANDARD_INPUT])

    skips = Skips()
    files = _files(paths, skips)
    scorer = _Scorer(mail_filter, _json_line if arguments.json else _text_line)
    gc.freeze()  # or every full collection would search the modules and the list of files
    # Where the results go to the terminal, they show the progress themselves.
    with progress("Scoring", len(files), wanted=not sys.stdout.isatty()) as advance:
        for lines, skipped, share in in_parallel(scorer.score, scorer.tasks(files, skips)):
            for skip in skipped:
                skips(skip)
            sys.stdout.buffer.write(lines)
            sys.stdout.buffer.flush()
            advance(share)
    return skips.status


class _Scorer(Struct, frozen=True):
    filter: Filter
    line: Callable[[str, Verdict], bytes]

    def tasks(
        self, files: list[MailFile], on_skip: OnSkip
    ) -> Iterator[Sequence[MailFile | Message]]:
        """Many small files are read by those who score them. Mboxes have to be split here."""
        step = min(len(files) // _LEAST_TASKS, 2 * ITEMS_A_TASK)
        are_few = len(files) <= _MANY_FILES
        for is_split, run in groupby(files, lambda file: are_few or file.is_large):
            if is_split:
                yield from in_groups(self.read(run, on_skip), _size)
            else:
                while some := list(islice(run, step)):
                    yield some

    def read(self, items: Iterable[MailFile | Message], on_skip: OnSkip) -> Iterator[Message]:
        max_bytes = bytes_needed(self.filter.settings.scan.limit_bytes)
        for item in items:
            if isinstance(item, Message):
                yield item
            else:
                yield from read_messages(item, max_bytes, on_skip, only_mail=False)

    def score(self, items: Iterable[MailFile | Message]) -> tuple[bytes, list[Skip], float]:
        """The output, what was skipped, and how many files that was."""
        lines, share, envelope = [], 0.0, Envelope()
        skipped: list[Skip] = []
        for message in self.read(items, skipped.append):
            verdict = self.filter.decide(Submission(message.raw, envelope))
            share += message.share
            if verdict.name == "unscored":
                skipped.append(Skip(message.name, f"not scored: {verdict.reason}", is_failure=True))
            else:
                lines.append(self.line(message.name, verdict))
                if verdict.partial:
                    warn(f"{message.name}: {PARTLY_READ[verdict.partial]}")
        return b"".join(lines), skipped, share


def _size(message: Message) -> int:
    return len(message.raw)


def _files(paths: list[str], skips: Skips) -> list[MailFile]:
    files = []
    for path in paths:
        try:
            files += list_files(path, skips)
        except OSError as error:
            skips(Skip(path, str(error.strerror), is_failure=True))
    if not (files or skips.count):
        warn("found no mail to score")
    return files


def _text_line(name: str, verdict: Verdict) -> bytes:
    return f"{verdict.probability:.4f}\t{verdict.name}\t{printable(name)}\n".encode()


def _json_line(name: str, verdict: Verdict) -> bytes:
    result = {
        "path": name,
        "probability": verdict.probability,
        "log_odds": verdict.log_odds,
        "verdict": verdict.name,
        "model": verdict.model,
    }
    return json.dumps(result).encode() + b"\n"
