"""The systemd units that deploy/install has put on this host."""

from pathlib import Path

from spamd.config.load import SYSTEM_FILE
from spamd.host.programs import output_of

DAEMON_UNIT = "spamd-filter.service"
TRAINER_UNIT = "spamd-filter-train.service"
WATCHER_UNIT = "spamd-filter-watch.service"
TIMER_UNIT = "spamd-filter-train.timer"
SOCKET_UNITS = {
    "unix:/var/spool/postfix/spamd-filter/milter": "spamd-filter-milter.socket",
    "127.0.0.1:10025": "spamd-filter-proxy.socket",
    "127.0.0.1:783": "spamd-filter-spamc.socket",
}
"""By the address on which each listens."""
_FOLDER = Path("/usr/local/lib/systemd/system")


def is_service(config_file: Path | None) -> bool:
    """Whether the units are there, and this is the file that they read."""
    is_system_file = not config_file or config_file.resolve() == SYSTEM_FILE.resolve()
    return is_system_file and (_FOLDER / DAEMON_UNIT).exists()


def unit_property(unit: str, name: str) -> str | None:
    """None if systemd is not running."""
    return output_of("systemctl", "show", "--value", f"--property={name}", unit)
