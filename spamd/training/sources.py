"""List the files that a path stands for: a message, a folder, a Maildir or an mbox."""

import os
import stat
from collections.abc import Callable, Collection, Iterator

from msgspec import Struct

OnSkip = Callable[[str, str], None]
"""Takes a path, and why it is not read."""

STANDARD_INPUT = "-"
MAX_FOLDER_DEPTH = 32


class MailFile(Struct, frozen=True):
    path: str
    named: bool = True
    """Whether the user named this very file. Others may be planted, so get more checks."""
    in_maildir: bool = False


def list_files(path: str, on_skip: OnSkip, others: Collection[str] = ()) -> list[MailFile]:
    """In order of name, leaving out the real paths in `others`. Raises if `path` is unreadable."""
    if path == STANDARD_INPUT or not stat.S_ISDIR(os.stat(path).st_mode):
        return [MailFile(path)]
    os.scandir(path).close()
    return list(_walk(path, on_skip, others, depth=0))


def _walk(folder: str, on_skip: OnSkip, others: Collection[str], depth: int) -> Iterator[MailFile]:
    entries = _entries(folder, on_skip)
    real_folder = os.path.realpath(folder)
    boxes = [e for e in entries if e.name in ("cur", "new") and e.is_dir(follow_symlinks=False)]
    # The rest of a Maildir is indexes, unfinished files and other folders, Junk among them.
    in_maildir = bool(boxes) or os.path.basename(real_folder) in ("cur", "new")
    if boxes:
        entries = [entry for box in boxes for entry in _entries(box.path, on_skip)]
    for entry in entries:
        if others and os.path.join(real_folder, entry.name) in others:
            continue
        if entry.is_symlink():
            on_skip(entry.path, "a symbolic link; name its target to have it read")
        elif not entry.is_dir():
            if not (in_maildir and "T" in entry.name.partition(":2,")[2]):  # T is deleted
                yield MailFile(entry.path, named=False, in_maildir=in_maildir)
        elif depth < MAX_FOLDER_DEPTH:
            yield from _walk(entry.path, on_skip, others, depth + 1)
        else:
            on_skip(entry.path, f"more than {MAX_FOLDER_DEPTH} folders deep")


def _entries(folder: str, on_skip: OnSkip) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if e.name[0] != "."), key=lambda entry: entry.name)
    except OSError as error:
        on_skip(folder, str(error.strerror))
        return []
