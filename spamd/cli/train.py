"""`spamd train`."""

import argparse

from spamd.cli.terminal import USAGE, CommandError, add_config_option
from spamd.cli.trainer import begin_as_trainer
from spamd.cli.training_run import Order, train_once
from spamd.config.load import find_config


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
        ("--watch", "keep running, and put what users do into effect within seconds"),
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
    if not arguments.watch:
        order = Order(
            arguments.given,
            arguments.samples,
            dry_run=arguments.dry_run,
            force=arguments.force,
            resume=arguments.resume,
            trust_clock=arguments.trust_clock,
        )
        return train_once(settings, order)
    switches = (arguments.dry_run, arguments.force, arguments.resume, arguments.trust_clock)
    if arguments.given or arguments.samples or any(switches):
        raise CommandError("--watch takes no other option; give those to a run beside it", USAGE)
    from spamd.cli.watch import Watcher  # noqa: PLC0415 - a single run has no need of it

    return Watcher(settings, find_config(arguments.config)).run()
