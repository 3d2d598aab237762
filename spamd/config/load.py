"""Find the configuration file and turn it into `Settings`."""

import os
from pathlib import Path

from spamd.config.settings import Settings

SYSTEM_FILE = Path("/etc/spamd-filter/spamd.yaml")
MAX_FILE_BYTES = 1 << 20


class ConfigError(Exception):
    """The configuration cannot be used. The message has one line for each fault."""


def find_config(given: str | None) -> Path | None:
    if named := given or os.environ.get("SPAMD_CONFIG"):
        return Path(named)
    try:
        SYSTEM_FILE.lstat()
    except FileNotFoundError:
        return None
    except OSError:  # it may well be there: loading it will say what is wrong
        pass
    return SYSTEM_FILE


def load_settings(path: Path | None) -> Settings:
    if path is None:
        state_home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        return Settings(state_dir=str(Path(state_home, "spamd-filter")))

    from spamd.config.document import read_document  # noqa: PLC0415 - PyYAML is slow to import

    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    if len(text) > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: is over the limit of {MAX_FILE_BYTES:,} bytes")
    settings, faults = read_document(text, path.absolute().parent)
    if faults:
        faults += [
            (number, "has a no-break space, which YAML does not take for a blank")
            for number, line in enumerate(text.split(b"\n"), 1)
            if "\xa0".encode() in line.partition(b"#")[0]
        ]
        raise ConfigError("\n".join(f"{path}:{line}: {fault}" for line, fault in sorted(faults)))
    return settings
