"""What the commands share: the -c option, errors, warnings and progress bars."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from spamd.mail.printable import printable

FAILED = 1
USAGE = 2
PROGRAM = "spamd-filter" if sys.argv[0].endswith("spamd-filter") else "spamd"
"""Where we go by the longer name, the shorter may start SpamAssassin's daemon."""


class CommandError(Exception):
    def __init__(self, message: str, status: int = FAILED) -> None:
        super().__init__(message)
        self.status = status


def add_config_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-c",
        "--config",
        metavar="FILE",
        help="the configuration (default: $SPAMD_CONFIG, else /etc/spamd-filter/spamd.yaml if it "
        "exists, else none)",
    )


def for_terminal(text: str) -> str:
    return printable(text).replace("`spamd ", f"`{PROGRAM} ")


def warn(message: str) -> None:
    print(f"{PROGRAM}: {for_terminal(message)}", file=sys.stderr)


def say_waiting() -> None:
    warn("waiting for another run")


@contextmanager
def progress(title: str, total: float, *, wanted: bool = True) -> Iterator[Callable[[float], None]]:
    """A function that advances a bar on standard error, if that is a terminal."""
    if not (wanted and total and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console  # noqa: PLC0415 - scripts should not pay for rich
    from rich.progress import Progress  # noqa: PLC0415

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task, amount)
