"""Try something with another user's rights, which only root can."""

import grp
import multiprocessing
import os
import pwd
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from spamd.state.owners import become

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class User:
    uid: int
    gid: int
    reads_all: bool = False
    chroot: str | None = None

    @classmethod
    def working_in(cls, folder: Path, *, reads_all: bool = False) -> Self:
        """Whom our commands would act as there."""
        if os.geteuid() or not os.path.exists(folder):
            return cls(os.geteuid(), os.getegid())
        status = folder.stat()
        return cls(status.st_uid, status.st_gid, reads_all)

    @staticmethod
    def is_stranger_in(folder: Path) -> bool:
        """Whether we are neither root nor its owner."""
        return os.path.exists(folder) and os.geteuid() not in (0, folder.stat().st_uid)

    @property
    def group(self) -> str:
        try:
            return grp.getgrgid(self.gid).gr_name
        except KeyError:
            return str(self.gid)

    def __str__(self) -> str:
        try:
            return pwd.getpwuid(self.uid).pw_name
        except KeyError:
            return str(self.uid)

    def attempt(self, work: Callable[[], Result]) -> Result:
        if self.uid == os.geteuid():
            return work()
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            return process.submit(self._attempt, work).result()

    def _attempt(self, work: Callable[[], Result]) -> Result:
        become(self.uid, self.gid, reads_all=self.reads_all, chroot=self.chroot)
        return work()
