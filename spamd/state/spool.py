"""A bounded folder in which the daemon leaves passing mail for the next training run."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from spamd.state.daemons import daemon_folder
from spamd.state.files import open_private

MAX_MESSAGES = 500
MAX_BYTES = 256 << 20
_ABANDONED_SECONDS = 600


def spool_folder(state_dir: str) -> Path:
    return daemon_folder(state_dir) / "spool"


def spool_message(state_dir: str, raw: bytes, recipients: Sequence[str]) -> bool:
    """False if there is no room. Workers that write at once can each pass the limit by one."""
    folder = spool_folder(state_dir)
    folder.mkdir(mode=0o700, exist_ok=True)
    names = os.listdir(folder)
    # The size is in the name, so that one listing tells how full the spool is.
    sizes = [int(size) for name in names if (size := name.rpartition("-")[2]).isdecimal()]
    if len(names) >= MAX_MESSAGES or sum(sizes) + len(raw) > MAX_BYTES:
        return False
    envelope = "".join(f"Delivered-To: {' '.join(each.split())}\n" for each in recipients)
    name = f"{time.time_ns()}.{os.getpid()}-{len(raw)}"
    draft = folder / f".{name}"
    try:
        with open(draft, "xb", opener=open_private) as file:
            file.writelines((envelope.encode(), raw))
        draft.rename(folder / name)
    finally:
        draft.unlink(missing_ok=True)
    return True


def spooled(state_dir: str) -> list[str]:
    """The real paths of the messages, the oldest first."""
    folder = os.path.join(os.path.realpath(state_dir), spool_folder(""))
    with suppress(FileNotFoundError):
        return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name[0] != "."]
    return []


def clear_spool(state_dir: str, paths: Sequence[str]) -> None:
    """Delete these messages, and the drafts of workers that were killed."""
    with suppress(FileNotFoundError):
        # The daemon owns these folders, and must not be able to make root delete elsewhere.
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        folder = os.open(spool_folder(state_dir), flags)
        try:
            long_ago = time.time() - _ABANDONED_SECONDS
            drafts = [name for name in os.listdir(folder) if name[0] == "."]
            names = [name for name in drafts if os.lstat(name, dir_fd=folder).st_mtime < long_ago]
            for name in (*map(os.path.basename, paths), *names):
                with suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=folder)
        finally:
            os.close(folder)
