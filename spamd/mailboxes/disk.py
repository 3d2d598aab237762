"""Folders on disk, as the trainer reads them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from spamd.mailboxes.folder import STAMP, Origin, SourceError
from spamd.mailboxes.paths import MailFile, Skip, maildir_flags
from spamd.mailboxes.reading import Message, read_messages


@dataclass(frozen=True, slots=True)
class MaildirFolder:
    origin: Origin

    def listing(self) -> dict[bytes, str]:
        files = {}
        # Mail goes from new to cur, so in this order none is missed on its way.
        for box in ("new", "cur"):
            directory = os.path.join(self.origin.location, box)
            for name in _names(directory):
                if name[0] != "." and "T" not in maildir_flags(name):
                    files[os.fsencode(name.partition(":")[0])] = f"{directory}/{name}"
        return files

    def arrivals(self, handles: Sequence[str]) -> dict[str, float]:
        times = {}
        for path in handles:
            with suppress(OSError):
                times[path] = os.lstat(path).st_mtime
        return times

    def read(self, handles: Sequence[str], max_bytes: int) -> Iterator[tuple[str, Message | Skip]]:
        return read_files([_planted(path, in_maildir=True) for path in handles], max_bytes)


@dataclass(frozen=True, slots=True)
class LooseFiles:
    """Messages and mboxes outside any Maildir. They may be rewritten in place."""

    origin: Origin
    paths: list[str]

    def listing(self) -> dict[bytes, str]:
        files = {}
        for path in self.paths:
            try:
                status = os.lstat(path)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise SourceError(error.strerror) from None
            stamp = b"%x %x" % (status.st_size, status.st_ctime_ns)
            if status.st_size or not os.path.isfile(path):  # an empty mbox is an empty folder
                files[os.fsencode(os.path.basename(path)) + STAMP + stamp] = path
        return files

    def arrivals(self, handles: Sequence[str]) -> dict[str, float]:
        return {}

    def read(self, handles: Sequence[str], max_bytes: int) -> Iterator[tuple[str, Message | Skip]]:
        return read_files([_planted(path, in_maildir=False) for path in handles], max_bytes)


def read_files(files: Sequence[MailFile], max_bytes: int) -> Iterator[tuple[str, Message | Skip]]:
    for file in files:
        skips: list[Skip] = []
        for message in read_messages(file, max_bytes, skips.append, only_mail=True):
            yield file.path, message
        for skip in skips:
            yield file.path, skip


def _planted(path: str, *, in_maildir: bool) -> MailFile:
    return MailFile(path, named=False, in_maildir=in_maildir, is_real=True)


def _names(directory: str) -> list[str]:
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            return os.listdir(descriptor)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        return []
    except OSError as error:
        cause = "is a symbolic link" if os.path.islink(directory) else error.strerror
        raise SourceError(f"{os.path.basename(directory)}: {cause}") from None
