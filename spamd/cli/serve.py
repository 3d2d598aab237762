"""`spamd serve`."""

import argparse
import signal

from spamd.cli.terminal import CommandError, add_config_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.epilog = (
        "It stays in the foreground and logs to standard error. SIGHUP reloads the model and the "
        "configuration; SIGTERM finishes the messages in flight, then stops."
    )


def run(arguments: argparse.Namespace) -> int:
    # SIGHUP would kill us during the slow imports. The supervisor takes it up afterwards.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    from spamd.config.load import find_config  # noqa: PLC0415
    from spamd.daemon.listeners import ListenError  # noqa: PLC0415
    from spamd.daemon.logs import start_logging  # noqa: PLC0415
    from spamd.daemon.supervisor import Supervisor  # noqa: PLC0415

    start_logging()
    try:
        Supervisor(find_config(arguments.config)).run()
    except ListenError as error:
        raise CommandError(str(error)) from None
    return 0
