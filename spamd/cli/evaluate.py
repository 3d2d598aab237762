"""`spamd evaluate`."""

import argparse
import json
import os
import shlex
import tempfile

import msgspec

from spamd.cli.skips import Skips
from spamd.cli.terminal import (
    PROGRAM,
    USAGE,
    CommandError,
    add_config_option,
    progress,
)
from spamd.config.load import find_config, load_settings
from spamd.config.settings import Settings
from spamd.evaluation.history import History
from spamd.evaluation.page import as_html, as_text
from spamd.evaluation.replay import EvaluationError, Schedule
from spamd.evaluation.run import Evaluation
from spamd.mailboxes.index import IndexFileError
from spamd.state.files import open_private
from spamd.training.labels.updating import read_labelled
from spamd.training.store.database import StoreError, database_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--html", metavar="FILE", help="also write a page with charts")
    add("--index", metavar="FILE", help='replay the "spam PATH" and "ham PATH" lines of this file')
    add("--warm-up", metavar="N", type=_count, help="learn so many first (default: 2000, or half)")
    add("--every", metavar="N", type=_count, help="learn anew after so many (default: about 250)")
    add("--compare", action="store_true", help="choose a classifier, and test it on later mail")
    add(
        "--tolerance",
        metavar="SHARE",
        type=_share,
        default=0.001,
        help="the share of ham that the advised reject threshold may refuse (default: 0.001)",
    )
    parser.epilog = (
        "It replays the site's samples in time order, scoring each before it is learnt. The "
        "samples and the published model do not change."
    )


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 1e-9 <= share <= 0.5:
        raise argparse.ArgumentTypeError(f"must be a share such as 0.001 or 0.1%, not {text!r}")
    return share


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(find_config(arguments.config))
    if arguments.html is not None:
        if not os.access(os.path.dirname(arguments.html) or ".", os.W_OK):
            raise CommandError(f"{arguments.html}: its folder is missing, or cannot be written")
        if os.path.isdir(arguments.html or "."):
            raise CommandError("--html takes the name of a file, not of a folder", USAGE)
    # Beside the samples if it may be, since /tmp can be in memory.
    folder = settings.state_dir if os.access(settings.state_dir, os.W_OK) else None
    config = f" -c {shlex.quote(os.path.abspath(arguments.config))}" if arguments.config else ""
    skips = Skips()
    try:
        with tempfile.TemporaryFile(dir=folder) as scratch:
            history = History(scratch)
            _gather(history, arguments.index, settings, skips)
            schedule = Schedule.fitting(history, arguments.warm_up, arguments.every)
            found, spam, ham = Evaluation(history, settings, schedule, progress, folder).run(
                compare=arguments.compare,
                with_curve=bool(arguments.html),
                tolerance=arguments.tolerance,
                train_command=f"{PROGRAM} train{config}",
            )
    except (EvaluationError, IndexFileError, StoreError) as error:
        raise CommandError(str(error)) from None
    print(json.dumps(msgspec.to_builtins(found)) if arguments.json else as_text(found).rstrip())
    if arguments.html:
        with open(arguments.html, "wb", opener=open_private) as page:  # it quotes subjects
            page.write(as_html(found, spam, ham).encode())
    return skips.status


def _gather(history: History, index: str | None, settings: Settings, skips: Skips) -> None:
    if index:
        history.add_index(os.path.abspath(index), settings, skips)
    elif not (path := database_path(settings.state_dir)).exists():
        raise CommandError(f"there are no samples at {path}; run `spamd train`, or give --index")
    else:
        with read_labelled(settings) as store:
            history.add_samples(store, skips)
