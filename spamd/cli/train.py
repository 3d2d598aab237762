"""`spamd train`."""

import argparse

from spamd.classify.model_file import ModelError
from spamd.cli.reload import hand_out
from spamd.cli.report import counts_text, print_table, result_text, skip_remarks, source_name
from spamd.cli.skips import Skips
from spamd.cli.terminal import (
    FAILED,
    PROGRAM,
    CommandError,
    add_config_option,
    progress,
    say_waiting,
    warn,
)
from spamd.cli.trainer import begin_as_trainer
from spamd.config.settings import Settings
from spamd.mailboxes.index import IndexFileError
from spamd.state.models import is_withdrawn, usable_model
from spamd.state.record import Stock
from spamd.training.fitting import Fitter
from spamd.training.intake.direct import list_given, read_arguments, relabel_sample
from spamd.training.intake.tally import Tally
from spamd.training.publishing import Outcome, Publisher
from spamd.training.run import TrainingRun, record_failure
from spamd.training.store.database import StoreError
from spamd.training.store.session import open_store

_OVERRULED = "of the known keep the other label: the sysadmin's word, or other users' votes"


class _InOrder(argparse.Action):
    """Collects (option, path) pairs in one list, since the last label that is given counts."""

    def __call__(
        self, _: object, namespace: argparse.Namespace, values: object, __: object = None
    ) -> None:
        assert isinstance(values, list)
        setattr(
            namespace,
            self.dest,
            [*getattr(namespace, self.dest), *((self.const, each) for each in values)],
        )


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
    for kind in ("spam", "ham"):
        parser.add_argument(
            f"--{kind}-sample",
            action=_InOrder,
            const=kind,
            dest="samples",
            default=[],
            nargs="+",
            metavar="ID",
            help=f"a stored sample, as `spamd evaluate` names it, to learn as {kind}",
        )
    for switch, about in (
        ("--dry-run", "show what a run would do, and change nothing"),
        ("--force", "publish even a model that fails the check"),
        ("--trust-clock", "let samples expire by a clock that has jumped since the last run"),
        ("--resume", "end the hold that `spamd rollback` put on publishing"),
    ):
        parser.add_argument(switch, action="store_true", help=about)
    parser.epilog = (
        "Every run also reads what is new in the configured sources. A label that is given here "
        "outranks them, until the message is given with the other one."
    )


def run(arguments: argparse.Namespace) -> int:
    settings = begin_as_trainer(arguments.config)
    skips = Skips()
    tally = Tally(skips, warn)
    try:
        given = list_given(read_arguments(arguments.given), settings, tally)
        with open_store(settings.state_dir, say_waiting, dry_run=arguments.dry_run) as store:
            if arguments.trust_clock:
                store.trust_clock()
            for label, sample in arguments.samples:
                if not relabel_sample(store, sample, tally, is_spam=label == "spam"):
                    raise CommandError(f"no sample has the id {sample}")
            fitter = Fitter(store, settings, skips, progress)
            publisher = Publisher(store, settings, fitter, arguments.force, arguments.resume)
            outcome = TrainingRun(store, settings, tally, fitter, progress).run(
                given, publisher, lambda stock, expired: _summarise(tally, stock, expired)
            )
            status = _conclude(outcome, settings, dry_run=arguments.dry_run)
    except (IndexFileError, ModelError, StoreError) as error:
        if isinstance(error, StoreError) and not arguments.dry_run:  # it may not even have opened
            record_failure(settings.state_dir, error)
        raise CommandError(str(error)) from None
    return FAILED if tally.has_failed else status


def _summarise(tally: Tally, stock: Stock, expired: int) -> None:
    rows = []
    for (role, source), counts in tally.sources.items():
        remarks = skip_remarks(counts.skipped)
        remarks += [f"{counts.overruled:,} {_OVERRULED}"] if counts.overruled else []
        numbers = counts.new, counts.relabelled, counts.known, counts.skipped.total()
        rows.append((source_name(role, source), numbers, remarks))
    if rows:
        print_table(("New", "Relabelled", "Known", "Skipped"), rows)
    else:
        print("No sources are configured under `training`, and no mail was given.")
    if expired:
        print(f"Expired, or over training.max_samples: {expired:,}.")
    print(f"The samples are {counts_text(stock.samples)}.", flush=True)


def _conclude(outcome: Outcome, settings: Settings, *, dry_run: bool) -> int:
    text = result_text(outcome.result, outcome.detail)
    is_refused = outcome.result == "refused"
    if is_refused:
        warn(text[0].lower() + text[1:])
    elif dry_run and outcome.result == "published":
        print("A new model would pass the check, and be published.")
    else:
        print(text, flush=True)
    if dry_run:
        print("This was a dry run: nothing has changed.")
        return FAILED if is_refused else 0
    # Even with no new model: the run that published it may have been killed before its signal.
    model = usable_model(settings.state_dir)
    if outcome.result == "too-few":
        print("The published one stays." if model else f"`{PROGRAM} status` says how to get there.")
    is_new = outcome.result == "published"
    status = 0
    if model or is_withdrawn(settings.state_dir):
        status = hand_out(settings, model.id if model else None, is_new=is_new)
    return FAILED if is_refused else status
