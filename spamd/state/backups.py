"""The copies of the samples that deploy/install makes before an upgrade."""

import os
from contextlib import suppress
from pathlib import Path

FOLDER = Path("/var/backups/spamd-filter")


def hand_backups_to_trainer(state_dir: str) -> None:
    """For root, before it becomes the owner of the state folder."""
    with suppress(FileNotFoundError):
        os.chown(FOLDER, os.stat(state_dir).st_uid, -1)


def delete_backups(*, dry_run: bool) -> int:
    """Returns how many there were. Raises PermissionError for any user but the folder's owner."""
    names = []
    with suppress(FileNotFoundError):
        names = [name for name in os.listdir(FOLDER) if name.startswith("samples-")]
    for name in () if dry_run else names:
        (FOLDER / name).unlink()
    return len(names)
