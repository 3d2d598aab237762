"""`spamd serve`."""

import argparse
import signal

from spamd.cli.terminal import FAILED, USAGE, add_config_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.epilog = (
        "It stays in the foreground and logs to standard error. SIGHUP reloads the model and the "
        "configuration; SIGTERM finishes the messages in flight, then stops."
    )


def run(arguments: argparse.Namespace) -> int:
    # SIGHUP would kill us during the slow imports. The supervisor takes it up afterwards.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    from spamd.config.load import ConfigError, find_config  # noqa: PLC0415
    from spamd.daemon.listeners import ListenError  # noqa: PLC0415
    from spamd.daemon.logs import log_lines, start_logging  # noqa: PLC0415
    from spamd.daemon.supervisor import Supervisor  # noqa: PLC0415
    from spamd.daemon.systemd import turn_away_waiting  # noqa: PLC0415

    start_logging()
    try:
        Supervisor(find_config(arguments.config)).run()
    except (ConfigError, ListenError) as error:
        log_lines(error)
        turn_away_waiting()
        return USAGE if isinstance(error, ConfigError) else FAILED
    return 0
