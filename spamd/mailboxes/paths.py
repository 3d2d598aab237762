"""List the files that a path stands for: a message, a folder, a Maildir or an mbox."""

import fnmatch
import glob
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from msgspec import Struct

STANDARD_INPUT = "-"
MAX_FOLDER_DEPTH = 32
_LARGE_BYTES = 4 << 20
SYMLINK = "a symbolic link; name its target to have it read"
TOO_DEEP = f"more than {MAX_FOLDER_DEPTH} folders deep"
MAILDIR_OWN = re.compile(r"cur|new|tmp|subscriptions|(?:dovecot|courier|maildir).*")


class Skip(Struct, frozen=True):
    path: str
    cause: str
    is_failure: bool = False
    """Whether it may well hold mail that was asked for."""
    is_lasting: bool = False
    """Whether the cause lies in the file itself, so that another try would change nothing."""


OnSkip = Callable[[Skip], None]


def os_skip(path: str, error: OSError) -> Skip:
    # In a live Maildir, files are renamed between the listing and the reading.
    return Skip(path, str(error.strerror), not isinstance(error, FileNotFoundError))


class MailFile(Struct, frozen=True):
    path: str
    named: bool = True
    """Whether the user named this very file. Others may be planted, so get more checks."""
    in_maildir: bool = False
    is_real: bool = False
    """Whether the path had no symbolic link in it when it was listed, and so may have none now."""
    is_large: bool = False
    """Whether it may be an mbox of very many messages."""


def maildir_flags(name: str) -> str:
    """T is deleted and S is read. Small letters are keywords, which differ by folder."""
    return name.partition(":2,")[2]


def list_files(path: str, on_skip: OnSkip, others: Collection[str] = ()) -> list[MailFile]:
    """In order of name, leaving out the real paths in `others`. Raises if `path` is unreadable."""
    if path == STANDARD_INPUT:
        return [MailFile(path, is_large=True)]
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        return [MailFile(path, is_large=_is_large(status))]
    os.scandir(path).close()
    return list(_walk(path, on_skip, others, depth=0))


def expand(pattern: str, on_skip: OnSkip) -> list[str]:
    """The real paths that match. Users own what a wildcard matches: no link is followed there."""
    if os.path.exists(pattern):
        return [os.path.realpath(pattern)]
    fixed, rest = _split_at_wildcard(pattern)
    matches = [fixed]
    for name in filter(None, rest.split("/")):
        matches = [match for folder in matches for match in _children(folder, name, on_skip)]
    return matches


def real_pattern(pattern: str) -> str:
    """With the links before its first wildcard resolved."""
    if not glob.has_magic(pattern):
        return os.path.realpath(pattern)
    return os.path.normpath(os.path.join(*_split_at_wildcard(pattern)))


def _split_at_wildcard(pattern: str) -> tuple[str, str]:
    fixed = os.path.dirname(re.split(r"[*?[]", pattern.rstrip("/"))[0])
    return os.path.realpath(fixed), pattern[len(fixed) :].lstrip("/")


def _children(folder: str, pattern: str, on_skip: OnSkip) -> Iterator[str]:
    """Unlike a shell, this matches names with a dot too, and says where it was denied."""
    try:
        names = (
            fnmatch.filter(os.listdir(folder), pattern) if glob.has_magic(pattern) else [pattern]
        )
        for path in (os.path.normpath(os.path.join(folder, name)) for name in sorted(names)):
            with suppress(FileNotFoundError):
                if stat.S_ISLNK(os.lstat(path).st_mode):
                    on_skip(Skip(path, SYMLINK))
                else:
                    yield path
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        on_skip(os_skip(folder, error))


def _walk(folder: str, on_skip: OnSkip, others: Collection[str], depth: int) -> Iterator[MailFile]:
    real_folder = os.path.realpath(folder)
    entries = [e for e in _entries(folder, on_skip) if f"{real_folder}/{e.name}" not in others]
    boxes = [e for e in entries if e.name in ("cur", "new") and e.is_dir(follow_symlinks=False)]
    in_maildir = bool(boxes) or os.path.basename(real_folder) in ("cur", "new")
    if boxes:
        for entry in entries:
            if not MAILDIR_OWN.fullmatch(entry.name):  # it could be Junk
                on_skip(
                    Skip(entry.path, "lies beside a Maildir's cur or new; name it to have it read")
                )
        entries = [entry for box in boxes for entry in _entries(box.path, on_skip)]
    for entry in entries:
        if entry.is_symlink():
            on_skip(Skip(entry.path, SYMLINK))
        elif not entry.is_dir():
            if not (in_maildir and "T" in maildir_flags(entry.name)):
                yield _listed(entry, in_maildir=in_maildir)
        elif depth < MAX_FOLDER_DEPTH:
            yield from _walk(entry.path, on_skip, others, depth + 1)
        else:
            on_skip(Skip(entry.path, TOO_DEEP))


def _listed(entry: os.DirEntry[str], *, in_maildir: bool) -> MailFile:
    is_large = False
    with suppress(OSError):  # reading it will name the cause
        is_large = not in_maildir and _is_large(entry.stat())
    return MailFile(entry.path, named=False, in_maildir=in_maildir, is_large=is_large)


def _is_large(status: os.stat_result) -> bool:
    return status.st_size > _LARGE_BYTES or not stat.S_ISREG(status.st_mode)


def _entries(folder: str, on_skip: OnSkip) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if e.name[0] != "."), key=lambda entry: entry.name)
    except OSError as error:
        on_skip(os_skip(folder, error))
        return []
