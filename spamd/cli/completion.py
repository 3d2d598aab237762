"""`spamd completion`."""

import argparse

import shtab

from spamd.cli.check import TOPICS
from spamd.cli.main import build_parser

_PATHS = ("PATH", "FILE")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"))
    parser.epilog = f'For this shell only: eval "$({parser.prog} bash)"'


def run(arguments: argparse.Namespace) -> int:
    parser, commands = build_parser(lambda _: True)
    for command in commands:
        for action in command._actions:
            if action.metavar in _PATHS:
                vars(action)["complete"] = shtab.FILE
            elif action.metavar == "TOPIC":
                action.choices = TOPICS
    print(shtab.complete(parser, arguments.shell))
    return 0
