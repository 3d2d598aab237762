"""`spamd train`."""

import argparse
from collections import Counter

from spamd.classify.model_file import ModelError
from spamd.cli.skips import Skips
from spamd.cli.terminal import CommandError, add_config_option, progress, warn
from spamd.config.load import find_config, load_settings
from spamd.config.settings import Settings
from spamd.state.models import model_path, publish_model
from spamd.training.fitting import fit_model
from spamd.training.intake import Outcome, files_to_learn, take_in
from spamd.training.sources.index import IndexFileError, read_index
from spamd.training.store import SampleStore, StoreError, open_store

_OUTCOMES: dict[Outcome, str] = {
    "new": "new",
    "known": "already known",
    "relabelled": "relabelled",
    "overruled": "left with the other label",
}


class _InOrder(argparse.Action):
    """Collects (option, path) pairs in one list, since the last label that is given counts."""

    def __call__(
        self, _: object, namespace: argparse.Namespace, values: object, __: object = None
    ) -> None:
        assert isinstance(values, list)
        namespace.given = [*namespace.given, *((self.const, path) for path in values)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    for kind, metavar, about in (
        ("spam", "PATH", "a message, a folder of them, a Maildir or an mbox, to learn as spam"),
        ("ham", "PATH", "the same, to learn as ham"),
        ("index", "FILE", 'a file of "spam PATH" and "ham PATH" lines'),
    ):
        parser.add_argument(
            f"--{kind}",
            action=_InOrder,
            const=kind,
            dest="given",
            default=[],
            nargs="+",
            metavar=metavar,
            help=about,
        )
    parser.epilog = (
        "This adds to what was learnt before. A message given twice counts once, and one given "
        "with the other label changes its label."
    )


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(find_config(arguments.config))
    skips = Skips()
    try:
        given = [
            entry
            for kind, path in arguments.given
            for entry in (read_index(path) if kind == "index" else [(kind == "spam", path)])
        ]
        with open_store(settings.state_dir, lambda: warn("waiting for another run")) as store:
            _read(given, store, settings, skips)
            _publish(store, settings, skips)
    except (IndexFileError, ModelError, StoreError) as error:
        raise CommandError(str(error)) from None
    return skips.status


def _read(
    given: list[tuple[bool, str]], store: SampleStore, settings: Settings, skips: Skips
) -> None:
    files = files_to_learn(given, settings.training, skips)
    with progress("Reading", len(files)) as advance:
        outcomes = take_in(files, store, settings, skips, advance)
    if files or skips.count:
        print(_summary(outcomes, skips.count))
    if outcomes["overruled"]:
        print(
            "A label given with --spam or --ham outranks the configured folders, and a spam folder "
            "outranks a ham folder. To change one, give it again with --spam or --ham."
        )


def _summary(outcomes: Counter[Outcome], skipped: int) -> str:
    total = outcomes.total()
    kinds = ", ".join(
        f"{outcomes[key]:,} {text}" for key, text in _OUTCOMES.items() if outcomes[key]
    )
    summary = f"Read {total:,} message{'' if total == 1 else 's'}{kinds and ': '}{kinds}."
    return f"{summary} Skipped {skipped:,}, named above." if skipped else summary


def _publish(store: SampleStore, settings: Settings, skips: Skips) -> None:
    spam, ham = store.count()
    print(f"The samples are {spam:,} spam and {ham:,} ham.", flush=True)
    least = settings.training.min_samples
    missing = [
        f"{least - n} more {kind}" for kind, n in (("spam", spam), ("ham", ham)) if n < least
    ]
    if missing:
        kept = " The published one stays." if model_path(settings.state_dir).exists() else ""
        print(f"A model needs {' and '.join(missing)}: add them with --spam or --ham.{kept}")
        return
    with progress("Fitting", spam + ham) as advance:
        model = fit_model(store, settings, skips, advance)
    model = publish_model(model, settings.state_dir)
    print(f"Published model {model.id} as {model_path(settings.state_dir)}.")
    print("A running `spamd serve` switches to it on SIGHUP.")
