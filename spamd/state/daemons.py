"""How a daemon makes itself known, and how the other commands find it and hand it a model.

Each keeps a POSIX lock on a file of its own. The kernel names the holder of a lock, and ends the
lock with the process, so no process id is ever stale.
"""

import fcntl
import os
import struct
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from spamd.state.files import replacing

_RECORD_BYTES = 4096
_FLOCK = struct.Struct("hhqqi4x")  # struct flock: type, whence, start, length, pid
_RELOAD_SECONDS = 20


class Serving(msgspec.Struct, frozen=True):
    model: str | None
    model_fault: str
    """Why the last attempt to load the published model failed, if it did."""
    collects: bool
    reloads: int
    is_cut_off: bool = False
    """From the store that it follows."""
    tag: float | None = None
    reject: float | None = None


class Daemon(msgspec.Struct, frozen=True):
    pid: int
    """0 if it runs in a container whose processes are hidden from this one."""
    serving: Serving
    path: Path


def daemon_folder(state_dir: str) -> Path:
    """The only part of the state folder that the daemon writes to."""
    return Path(state_dir, "daemon")


class Presence:
    """For the supervisor. Its workers do not inherit the lock."""

    def __init__(self) -> None:
        self._name = f"{os.getpid()}-{os.urandom(4).hex()}.json"  # containers repeat process ids
        self._held: tuple[Path, int] | None = None
        self._written: Serving | None = None

    def announce(self, state_dir: str, serving: Serving) -> None:
        """Cheap if nothing has changed. Raises OSError if the folder cannot be written."""
        path = daemon_folder(state_dir) / self._name
        if not (self._held and self._held[0] == path and path.exists()):
            self.withdraw()
            self._held = path, _create(path)
        if serving != self._written:
            # In place, as the lock belongs to the file; and padded, so that one write does it.
            os.pwrite(self._held[1], msgspec.json.encode(serving).ljust(_RECORD_BYTES), 0)
            self._written = serving

    def withdraw(self) -> None:
        if self._held:
            with suppress(OSError):
                self._held[0].unlink()
            os.close(self._held[1])
        self._held = self._written = None


def _create(path: Path) -> int:
    path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    for other in path.parent.glob("*.json"):
        if not _read(other):
            other.unlink(missing_ok=True)
    descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o644)
    fcntl.lockf(descriptor, fcntl.LOCK_EX)
    return descriptor


def running_daemons(state_dir: str) -> list[Daemon]:
    return [
        each for path in sorted(daemon_folder(state_dir).glob("*.json")) if (each := _read(path))
    ]


def reload_daemon(daemon: Daemon, state_dir: str) -> Daemon | None:
    """The daemon once it has read the model again, or else None. Hold the training lock."""
    before = _read(daemon.path)
    if not before:
        return None
    with replacing(_request_path(state_dir)):  # a SIGHUP would apply the configuration too
        pass
    give_up = time.monotonic() + _RELOAD_SECONDS
    while (after := _read(daemon.path)) and time.monotonic() < give_up:
        if after.serving.reloads > before.serving.reloads:
            return after
        time.sleep(0.02)
    return None


def last_reload_request(state_dir: str) -> int:
    """It changes with each request to read the model again."""
    try:
        return _request_path(state_dir).stat().st_mtime_ns
    except OSError:
        return 0


def _request_path(state_dir: str) -> Path:
    return Path(state_dir, "reload")


def _read(path: Path) -> Daemon | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        asked = _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, 0, 0, 0)
        kind, *_, pid = _FLOCK.unpack(fcntl.fcntl(descriptor, fcntl.F_GETLK, asked))
        if kind == fcntl.F_UNLCK:
            return None
        serving = msgspec.json.decode(os.pread(descriptor, _RECORD_BYTES, 0), type=Serving)
        return Daemon(max(pid, 0), serving, path)
    except (OSError, msgspec.DecodeError):
        return None
    finally:
        os.close(descriptor)
