"""List the files that a path stands for: a message, a folder, a Maildir or an mbox."""

import glob
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator

from msgspec import Struct

STANDARD_INPUT = "-"
MAX_FOLDER_DEPTH = 32
SYMLINK = "a symbolic link; name its target to have it read"
_MAILDIR_OWN = re.compile(r"cur|new|tmp|subscriptions|(?:dovecot|courier|maildir).*")


class Skip(Struct, frozen=True):
    path: str
    cause: str
    is_failure: bool = False
    """Whether it may well hold mail that was asked for."""


OnSkip = Callable[[Skip], None]


def os_skip(path: str, error: OSError) -> Skip:
    # In a live Maildir, files are renamed between the listing and the reading.
    return Skip(path, str(error.strerror), not isinstance(error, FileNotFoundError))


class MailFile(Struct, frozen=True):
    path: str
    named: bool = True
    """Whether the user named this very file. Others may be planted, so get more checks."""
    in_maildir: bool = False


def list_files(
    path: str, on_skip: OnSkip, others: Collection[str] = (), *, named: bool = True
) -> list[MailFile]:
    """In order of name, leaving out the real paths in `others`. Raises if `path` is unreadable."""
    if path == STANDARD_INPUT or not stat.S_ISDIR(os.stat(path).st_mode):
        return [MailFile(path, named)]
    os.scandir(path).close()
    return list(_walk(path, on_skip, others, depth=0))


def expand(pattern: str, on_skip: OnSkip) -> list[str]:
    """The real paths that match. Users own what a wildcard matches: no link is followed there."""
    if os.path.exists(pattern):
        return [os.path.realpath(pattern)]
    fixed = os.path.dirname(re.split(r"[*?[]", pattern)[0])
    root = os.path.realpath(fixed)
    matches = sorted(glob.glob(pattern))
    if not matches:
        on_skip(Skip(pattern, "matches nothing that can be read"))
    paths = []
    for match in matches:
        path = os.path.join(root, os.path.relpath(match, fixed))
        if os.path.realpath(path) == path:
            paths.append(path)
        else:
            on_skip(Skip(match, SYMLINK))
    return paths


def _walk(folder: str, on_skip: OnSkip, others: Collection[str], depth: int) -> Iterator[MailFile]:
    real_folder = os.path.realpath(folder)
    entries = [e for e in _entries(folder, on_skip) if f"{real_folder}/{e.name}" not in others]
    boxes = [e for e in entries if e.name in ("cur", "new") and e.is_dir(follow_symlinks=False)]
    in_maildir = bool(boxes) or os.path.basename(real_folder) in ("cur", "new")
    if boxes:
        for entry in entries:
            if not _MAILDIR_OWN.fullmatch(entry.name):  # it could be Junk
                on_skip(
                    Skip(entry.path, "lies beside a Maildir's cur or new; name it to have it read")
                )
        entries = [entry for box in boxes for entry in _entries(box.path, on_skip)]
    for entry in entries:
        if entry.is_symlink():
            on_skip(Skip(entry.path, SYMLINK))
        elif not entry.is_dir():
            if not (in_maildir and "T" in entry.name.partition(":2,")[2]):  # T is deleted
                yield MailFile(entry.path, named=False, in_maildir=in_maildir)
        elif depth < MAX_FOLDER_DEPTH:
            yield from _walk(entry.path, on_skip, others, depth + 1)
        else:
            on_skip(Skip(entry.path, f"more than {MAX_FOLDER_DEPTH} folders deep"))


def _entries(folder: str, on_skip: OnSkip) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if e.name[0] != "."), key=lambda entry: entry.name)
    except OSError as error:
        on_skip(os_skip(folder, error))
        return []
