"""Root works on a folder as its owner, so that it leaves no file which the owner cannot use."""

import os
import pwd
from contextlib import suppress
from pathlib import Path

from spamd.config.settings import Settings
from spamd.state.daemons import daemon_folder

TRAINER, DAEMON = "spamd-trainer", "spamd-filter"
"""The users that deploy/install makes. Both have the daemon's group."""
_PR_SET_KEEPCAPS = 8
_CAPABILITY_VERSION = 0x20080522
_CAP_DAC_READ_SEARCH = 1 << 2


def become_trainer(state_dir: str) -> None:
    """Like the trainer's unit, it may still read every file."""
    if not os.geteuid():
        _provide_folders(state_dir)
        _become_owner(Path(state_dir), reads_all=True)


def become_daemon(state_dir: str) -> None:
    if not os.geteuid():
        _provide_folders(state_dir)
        _become_owner(daemon_folder(state_dir), reads_all=False)


def become(uid: int, gid: int, *, reads_all: bool = False, chroot: str | None = None) -> None:
    """For good. Only root can."""
    import ctypes  # noqa: PLC0415 - only root has need of it

    groups = [gid]
    with suppress(KeyError):
        user = pwd.getpwuid(uid)
        gid, groups = user.pw_gid, os.getgrouplist(user.pw_name, user.pw_gid)
    libc = ctypes.CDLL(None)
    if chroot:
        os.chroot(chroot)
        os.chdir("/")
    libc.prctl(_PR_SET_KEEPCAPS, int(reads_all), 0, 0, 0)
    os.setgroups(groups)
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, uid)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    # In a container, root itself may lack this capability. All others must go even so.
    for kept in (_CAP_DAC_READ_SEARCH * reads_all, 0):
        if libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)) == 0:
            break


def _become_owner(folder: Path, *, reads_all: bool) -> None:
    with suppress(FileNotFoundError):
        status = folder.stat()
        if status.st_uid:
            os.umask(0o007)  # as in the units: the trainer clears the daemon's spool by its group
            become(status.st_uid, status.st_gid, reads_all=reads_all)


def _provide_folders(state_dir: str) -> None:
    """For a sysadmin who has deleted them to start afresh."""
    state, own = Path(state_dir), daemon_folder(state_dir)
    trainer, daemon = _ids_of(TRAINER), _ids_of(DAEMON)
    if trainer and state == Path(Settings().state_dir):
        _make(state, 0o750, trainer)
    with suppress(FileNotFoundError):
        owner = state.stat().st_uid, state.stat().st_gid
        if owner[0]:
            _make(own, 0o770, daemon if daemon and owner == trainer else owner)


def _ids_of(name: str) -> tuple[int, int] | None:
    with suppress(KeyError):
        user = pwd.getpwnam(name)
        return user.pw_uid, user.pw_gid
    return None


def _make(folder: Path, mode: int, owner: tuple[int, int]) -> None:
    with suppress(FileExistsError):
        folder.mkdir(0o700)
        descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
        os.fchmod(descriptor, mode)
        os.fchown(descriptor, *owner)
        os.close(descriptor)
