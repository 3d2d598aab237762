"""Bounded folders in which the daemon leaves mail for the next training run."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

from spamd.state.daemons import daemon_folder
from spamd.state.files import open_private, sync_folder

Lesson = Literal["spam", "ham", "forget"]

_ABANDONED_SECONDS = 600
_TOLD_LINE = re.compile(rb"Told: 1 (spam|ham|forget) <(.*)>\n")
"""The format's version, the lesson and the user."""


@dataclass(frozen=True, slots=True)
class Spool:
    name: str
    max_messages: int
    max_bytes: int
    is_durable: bool = False

    def folder(self, state_dir: str) -> Path:
        return daemon_folder(state_dir) / self.name

    def add(self, state_dir: str, lines: Sequence[str], raw: bytes) -> bool:
        """False if there is no room. Workers that write at once can each pass the limit by one."""
        folder = self.folder(state_dir)
        folder.mkdir(mode=0o770, exist_ok=True)  # a trainer in our group clears it
        names = os.listdir(folder)
        # The size is in the name, so that one listing tells how full the spool is.
        sizes = [int(size) for name in names if (size := name.rpartition("-")[2]).isdecimal()]
        if len(names) >= self.max_messages or sum(sizes) + len(raw) > self.max_bytes:
            return False
        name = f"{time.time_ns()}.{os.urandom(4).hex()}-{len(raw)}"
        draft = folder / f".{name}"
        try:
            with open(draft, "xb", opener=open_private) as file:
                file.writelines(f"{' '.join(line.split())}\n".encode() for line in lines)
                file.write(raw)
                if self.is_durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.rename(folder / name)
        finally:
            draft.unlink(missing_ok=True)
        if self.is_durable:
            sync_folder(folder)
        return True

    def paths(self, state_dir: str) -> list[str]:
        """The real paths of the messages, the oldest first."""
        folder = self.folder(os.path.realpath(state_dir))
        with suppress(FileNotFoundError):
            return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name[0] != "."]
        return []

    def clear(self, state_dir: str, paths: Sequence[str]) -> None:
        """Delete these messages, and the drafts of workers that were killed."""
        with suppress(FileNotFoundError):
            # The daemon owns these folders, and must not be able to make root delete elsewhere.
            folder = os.open(self.folder(state_dir), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                long_ago = time.time() - _ABANDONED_SECONDS
                drafts = [name for name in os.listdir(folder) if name[0] == "."]
                old = [name for name in drafts if os.lstat(name, dir_fd=folder).st_mtime < long_ago]
                for name in (*map(os.path.basename, paths), *old):
                    with suppress(FileNotFoundError):
                        os.unlink(name, dir_fd=folder)
            finally:
                os.close(folder)


COLLECTED = Spool("spool", 500, 256 << 20)
TOLD = Spool("told", 10_000, 1 << 30, is_durable=True)


def spool_collected(state_dir: str, raw: bytes, recipients: Sequence[str]) -> bool:
    return COLLECTED.add(state_dir, [f"Delivered-To: {each}" for each in recipients], raw)


def spool_told(state_dir: str, raw: bytes, lesson: Lesson, user: str) -> bool:
    return TOLD.add(state_dir, [f"Told: 1 {lesson} <{user}>"], raw)


def read_told(spooled: bytes) -> tuple[Lesson, str, bytes] | None:
    """The lesson, the user and the message."""
    line = _TOLD_LINE.match(spooled)
    if not line:
        return None
    return cast("Lesson", line[1].decode()), line[2].decode(errors="replace"), spooled[line.end() :]
