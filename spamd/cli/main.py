"""Pick the command, import only its module, and turn its errors into an exit status."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Callable

from spamd import __version__
from spamd.cli.terminal import FAILED, PROGRAM, USAGE, CommandError, warn

_COMMANDS = {
    "init": "write a configuration that fits this host, and show the remaining steps",
    "check": "try out the configuration and the installation",
    "train": "learn from spam and ham, and publish a model",
    "score": "print the spam probability of messages",
    "explain": "show why a message has its probability",
    "evaluate": "measure the errors on your own mail, and advise thresholds",
    "status": "show the samples, the last training run, and whether mail is scored",
    "forget": "remove a message, a source, a user or an address for good",
    "rollback": "go back to an earlier model",
    "serve": "run the daemon: the milter, the SMTP proxy or the spamc listener",
    "demo": "show the whole loop in a temporary folder",
    "completion": "print the script that completes these commands in a shell",
}


def main() -> int:
    # Our BLAS calls are tiny, and its thread pool slows the start and does not survive a fork.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    keep_freed_memory()
    # Modules are never garbage. Searching them, now and at the exit, takes a tenth of a short run.
    gc.disable()
    parser, _ = build_parser(lambda name: sys.argv[1:2] == [name])
    gc.freeze()
    gc.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):  # mail has letters that the locale may lack
        sys.stdout.reconfigure(errors="backslashreplace")
    if len(sys.argv) == 1:
        parser.print_help(sys.stderr)
        return USAGE
    if sys.argv[1].startswith(("-c", "--config")):
        parser.error(f"-c goes after the command, as in: {PROGRAM} serve -c FILE")
    arguments = parser.parse_args()
    return exit_status_of(lambda: arguments.run(arguments))


def keep_freed_memory() -> None:
    """Once it has freed a block this big, glibc reuses memory for smaller ones, and stops asking
    the kernel each time. Mail with a 2 MB attachment then passes 1.6 times as fast."""
    bytes(16 << 20)


def build_parser(
    is_needed: Callable[[str], bool],
) -> tuple[argparse.ArgumentParser, list[argparse.ArgumentParser]]:
    """The whole, and each command's. Only those that are needed get their arguments."""
    parser = argparse.ArgumentParser(prog=PROGRAM, description="A statistical spam filter.")
    parser.add_argument("--version", action="version", version=f"spamd {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if is_needed(name):
            module = importlib.import_module(f"spamd.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser, list(commands.choices.values())


def exit_status_of(command: Callable[[], int]) -> int:
    from spamd.config.load import ConfigError  # noqa: PLC0415 - `--help` has no need of it

    try:
        status = command()
        sys.stdout.flush()
    except ConfigError as error:
        print(error, file=sys.stderr)
        return USAGE
    except CommandError as error:
        warn(str(error))
        return error.status
    except BrokenPipeError:  # as in `spamd score | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        warn(
            str(error)
            if error.filename is None
            else f"{error.filename or '(empty path)'}: {error.strerror}"
        )
        return FAILED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
