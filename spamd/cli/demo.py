"""`spamd demo`."""

import argparse
import tempfile
from pathlib import Path

from spamd.cli.terminal import CommandError
from spamd.demo.story import DemoError, tell_story


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It needs no root, Postfix or network, and leaves nothing behind."


def run(_: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="spamd-demo-") as folder:
        try:
            tell_story(Path(folder))
        except DemoError as error:
            raise CommandError(str(error)) from None
    return 0
