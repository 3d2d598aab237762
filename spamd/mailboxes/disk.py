"""Folders on disk, as the trainer reads them."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from spamd.mailboxes.folder import STAMP, Listed, Origin, SourceError
from spamd.mailboxes.marks import KEYWORDS, READ, combined
from spamd.mailboxes.paths import MailFile, Skip, maildir_flags
from spamd.mailboxes.reading import Message, read_messages

_COARSEST_TIME_SECONDS = 1.1
_KEYWORD = re.compile(r"(?m)^(\d\d?) (\S+)$")
_MAX_KEYWORDS_BYTES = 16 << 10


@dataclass(frozen=True, slots=True)
class MaildirFolder:
    origin: Origin
    marks: int = 0
    """Those that all its mail has."""

    def stamp(self) -> object:
        return stamp_of(f"{self.origin.location}/new"), stamp_of(f"{self.origin.location}/cur")

    def listing(self) -> dict[bytes, Listed]:
        # Mail goes from new to cur, so in this order none is missed on its way.
        boxes = {box: _names(f"{self.origin.location}/{box}") for box in ("new", "cur")}
        meanings = {"S": READ} | self._keywords()

        @cache
        def marks_of(flags: str) -> int:
            return self.marks | combined(meanings.get(flag, 0) for flag in flags)

        return {
            os.fsencode(name.partition(":")[0]): Listed(
                f"{self.origin.location}/{box}/{name}", marks_of(flags)
            )
            for box, names in boxes.items()
            for name in names
            if name[0] != "." and "T" not in (flags := maildir_flags(name))
        }

    def _keywords(self) -> dict[str, int]:
        """The mark of each small letter. Dovecot numbers them in each folder as they come up."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            with open(os.open(f"{self.origin.location}/dovecot-keywords", flags), "rb") as file:
                text = (file.read(_MAX_KEYWORDS_BYTES) or b"").decode(errors="replace")
        except FileNotFoundError:
            return {}
        except OSError as error:  # without it, mail that is marked as junk would pass for ham
            raise SourceError(f"dovecot-keywords: {error.strerror}") from None
        return {
            chr(ord("a") + int(number)): KEYWORDS.get(keyword.lower(), 0)
            for number, keyword in _KEYWORD.findall(text)
        }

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
    paths: dict[str, int]
    """With the marks that all the mail in each has."""

    def stamp(self) -> object:
        return [stamp_of(path) for path in self.paths]

    def listing(self) -> dict[bytes, Listed]:
        files = {}
        for path, marks in self.paths.items():
            try:
                status = os.lstat(path)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise SourceError(error.strerror) from None
            stamp = b"%x %x" % (status.st_size, status.st_ctime_ns)
            if status.st_size or not os.path.isfile(path):  # an empty mbox is an empty folder
                files[os.fsencode(os.path.basename(path)) + STAMP + stamp] = Listed(path, marks)
        return files

    def arrivals(self, handles: Sequence[str]) -> dict[str, float]:
        return {}

    def read(self, handles: Sequence[str], max_bytes: int) -> Iterator[tuple[str, Message | Skip]]:
        return read_files([_planted(path, in_maildir=False) for path in handles], max_bytes)


def stamp_of(path: str) -> object:
    try:
        changed = os.lstat(path).st_ctime_ns
    except OSError:
        return None
    # A second change within the file system's resolution would leave the time as it is.
    return object() if abs(time.time() - changed / 1e9) < _COARSEST_TIME_SECONDS else changed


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
