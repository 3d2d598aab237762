"""Write into the state folder so that no crash leaves half a file, and take turns doing so."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Self


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A draft that takes the place of `path` if the block ends well. Hold the training lock."""
    draft = draft_path(path)
    try:
        with named_in_errors(str(draft)), draft.open("x+b") as file:
            os.fchmod(file.fileno(), 0o644)  # the folder's mode decides who may read it
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


@contextmanager
def named_in_errors(path: str) -> Iterator[None]:
    """A failed write names no file by itself."""
    try:
        yield
    except OSError as error:
        if error.errno:
            error.filename = error.filename or path
        raise


def draft_path(path: Path) -> Path:
    """Clears away what a killed run has left there."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    return draft


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def file_in_memory(title: str) -> IO[bytes]:
    """One with no path. Some builds of Python can make it only in the temporary folder."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create(title), "w+b")
    return tempfile.TemporaryFile()


def open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _open_lock(path: str, flags: int) -> int:
    """Root, which may only have come to read, leaves a new one to the folder's owner."""
    try:
        return os.open(path, flags & ~os.O_CREAT | os.O_NOFOLLOW)
    except FileNotFoundError:
        descriptor = open_private(path, flags | os.O_NOFOLLOW)
    if not os.geteuid() and os.fstat(descriptor).st_nlink == 1:
        folder = os.stat(os.path.dirname(path))
        os.fchown(descriptor, folder.st_uid, folder.st_gid)
    return descriptor


class Lock:
    """On a file in the state folder, which it creates if need be."""

    def __init__(self, state_dir: str, name: str, on_wait: Callable[[], None]) -> None:
        self._path = Path(state_dir, name)
        self._on_wait = on_wait
        self._file: IO[bytes] | None = None
        self._holder = 0

    def __enter__(self) -> Self:
        self._holder = os.getpid()
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file = open(self._path, "ab", opener=_open_lock)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._on_wait()
            fcntl.flock(self._file, fcntl.LOCK_EX)
        return self

    def __exit__(self, *_: object) -> None:
        if self._file and not self._file.closed:
            # Forked processes share the lock. They can neither keep it for us, nor give it up.
            if os.getpid() == self._holder:
                fcntl.flock(self._file, fcntl.LOCK_UN)
            self._file.close()
        self._on_wait = lambda: None  # one notice is enough

    def is_held(self) -> bool:
        """By anybody. False too if this user may not look."""
        try:
            with self._path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (PermissionError, FileNotFoundError):
            pass
        return False


def training_lock(state_dir: str, on_wait: Callable[[], None] = lambda: None) -> Lock:
    """Held, for seconds at most, by whatever changes the samples or the model."""
    return Lock(state_dir, "train.lock", on_wait)


def run_lock(state_dir: str, on_wait: Callable[[], None] = lambda: None) -> Lock:
    """Held through a whole run of `train` or `forget`, and taken before the training lock."""
    return Lock(state_dir, "run.lock", on_wait)


def watch_lock(state_dir: str) -> Lock:
    """Held by `train --watch`."""
    return Lock(state_dir, "watch.lock", lambda: None)
