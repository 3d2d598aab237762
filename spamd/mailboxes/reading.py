"""Read the messages in a file, without changing it or trusting it."""

import codecs
import errno
import fcntl
import os
import re
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from msgspec import Struct

from spamd.mail.headers import skip_mbox_line, starts_with_field
from spamd.mailboxes.exports import emlx_bounds, gmail_labels
from spamd.mailboxes.mbox import marks_in, split_mbox
from spamd.mailboxes.paths import (
    STANDARD_INPUT,
    SYMLINK,
    MailFile,
    OnSkip,
    Skip,
    os_skip,
)
from spamd.mailboxes.unpacking import MAGICS, UnpackError, unpack
from spamd.state.files import file_in_memory

_HEAD_BYTES = 64 << 10
_LOCK_SECONDS = 30
_CR_MAIL = re.compile(rb"From |[\w-]+: ")
_OTHER_FORMATS = {
    rb"2 M[0-9a-f]+ C[0-9a-f]+\n": "part of a dbox store; read this mailbox over IMAP",
    rb"CRYPTED(?![!-9;-~]*:)": "encrypted by Dovecot; read this mailbox over IMAP",
    rb"\xff\xfe|\xfe\xff": "saved as UTF-16, which mail never is; save the original",
    rb"\xd0\xcf\x11\xe0": "in Outlook's .msg format, or another of Office's; save it as .eml",
    rb"!BDN": "an Outlook .pst file; export its folders as mboxes",
    rb"\*\*\* (?:ENVELOPE RECORDS|MESSAGE CONTENTS) ": (
        "the output of postcat, with its envelope records; use `postcat -bhq ID`"
    ),
}
_OTHER_FORMAT = re.compile(b"|".join(b"(%s)" % pattern for pattern in _OTHER_FORMATS))
_BINARY = re.compile(rb"[\0-\x08]")


class _UnreadableError(Exception):
    """The file may hold mail, but it cannot be read; the message says why."""


class _NotMailError(Exception):
    pass


class Message(Struct, frozen=True):
    name: str
    """The path; in an mbox of several messages, followed by a colon and the message's number."""
    raw: bytes
    share: float = 1.0
    """How much of its file it is, for showing progress."""
    arrived: float | None = None
    """In Unix time. An mbox's own time says nothing of its messages."""
    marks: int = 0
    """Those that an mbox keeps in the message itself."""
    gmail_labels: list[str] | None = None


def read_messages(
    file: MailFile, max_bytes: int, on_skip: OnSkip, *, only_mail: bool
) -> Iterator[Message]:
    """Only a named file may be text with no headers, and with `only_mail` not even that."""
    try:
        descriptor = _open(file)
        try:
            yield from _read(descriptor, file, max_bytes, only_mail or not file.named)
        finally:
            os.close(descriptor)
    except _NotMailError as error:
        on_skip(Skip(file.path, str(error), is_lasting=True))
    except (_UnreadableError, UnpackError) as error:
        on_skip(Skip(file.path, str(error), is_failure=file.named, is_lasting=True))
    except OSError as error:
        on_skip(os_skip(file.path, error))


def _open(file: MailFile) -> int:
    if file.path == STANDARD_INPUT:
        return os.dup(0)
    if file.named:
        return os.open(file.path, os.O_RDONLY)
    # In a user's folder, a link may point anywhere and a FIFO would block for ever.
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    try:
        # Shells and mail readers take an mbox's time of access to mean that its mail was read.
        descriptor = os.open(file.path, flags | os.O_NOATIME)
    except PermissionError:  # only root and the owner may ask for that
        descriptor = os.open(file.path, flags)
    except OSError as error:
        raise _NotMailError(SYMLINK) if error.errno == errno.ELOOP else error from None
    if file.is_real:  # O_NOFOLLOW does not see a folder that was swapped for a link
        opened = os.readlink(f"/proc/self/fd/{descriptor}")
        if os.path.dirname(opened) != os.path.dirname(file.path):
            os.close(descriptor)
            raise FileNotFoundError(errno.ENOENT, "moved while it was being opened")
    return descriptor


def _read(descriptor: int, file: MailFile, max_bytes: int, only_mail: bool) -> Iterator[Message]:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        if not file.named:
            raise _NotMailError("not a regular file")
        with _copy(iter(lambda: os.read(descriptor, _HEAD_BYTES), b"")) as copy:
            yield from _read(copy, file, max_bytes, only_mail)
        return

    def split(descriptor: int, head: bytes, size: int) -> Iterator[Message]:
        return _split(descriptor, head, size, file, status.st_mtime, max_bytes, only_mail)

    head = os.pread(descriptor, min(status.st_size, _HEAD_BYTES), 0)
    if not head.startswith(MAGICS):
        yield from split(descriptor, head, status.st_size)
        return
    with open(descriptor, "rb", closefd=False) as packed:
        packed.seek(0)
        chunks = unpack(packed, head, None if file.in_maildir else status.st_size)
        with _copy(chunks, max_bytes if file.in_maildir else None) as copy:
            yield from split(copy, os.pread(copy, _HEAD_BYTES, 0), os.fstat(copy).st_size)


@contextmanager
def _copy(chunks: Iterable[bytes], enough: int | None = None) -> Iterator[int]:
    """A file to seek in, as reading an mbox must. It is in memory if its size has a bound."""
    with file_in_memory("mail") if enough else tempfile.TemporaryFile() as copy:
        for chunk in chunks:
            copy.write(chunk)
            if enough and copy.tell() >= enough:
                break
        copy.flush()
        yield copy.fileno()


def _split(
    descriptor: int,
    whole_head: bytes,
    size: int,
    file: MailFile,
    modified: float,
    max_bytes: int,
    only_mail: bool,
) -> Iterator[Message]:
    head = whole_head.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")  # as editors save it
    start = len(whole_head) - len(head)
    if emlx := emlx_bounds(head):
        yield Message(
            file.path, os.pread(descriptor, min(emlx[1], size, max_bytes), start + emlx[0])
        )
        return
    _check_beginning(head, only_mail, is_all=size <= _HEAD_BYTES)
    if skip_mbox_line(head) and not (file.in_maildir or file.path.lower().endswith(".eml")):
        with open(descriptor, "rb", closefd=False) as mbox:
            mbox.seek(start)
            yield from _mbox_messages(mbox, file.path, size, max_bytes)
        return
    if size > _HEAD_BYTES:
        head = os.pread(descriptor, min(size, max_bytes), start)
    yield Message(file.path, head, 1.0, modified)


def _check_beginning(head: bytes, only_mail: bool, *, is_all: bool) -> None:
    if head.find(b"\n") < 0 and head.count(b"\r") > 1 and _CR_MAIL.match(head):
        raise _UnreadableError("its lines end in CR alone; convert them to LF or CRLF")
    if other := _OTHER_FORMAT.match(head):
        raise _UnreadableError(list(_OTHER_FORMATS.values())[(other.lastindex or 1) - 1])
    if starts_with_field(head) or skip_mbox_line(head):
        return
    if is_all and not head.strip():
        raise (_NotMailError if only_mail else _UnreadableError)("not mail: it is empty")
    if only_mail:
        raise _NotMailError("not mail: it does not begin with a header")
    if _BINARY.search(head):
        raise _UnreadableError("not mail: it has no header, and is not text")


def _mbox_messages(mbox: IO[bytes], path: str, size: int, max_bytes: int) -> Iterator[Message]:
    _lock_shared(mbox)
    separator = mbox.readline(_HEAD_BYTES)
    for number, raw in split_mbox(mbox, separator, max_bytes):
        is_only = number == 1 and mbox.tell() >= size
        name = path if is_only else f"{path}:{number}"
        yield Message(name, raw, len(raw) / size, None, marks_in(raw), gmail_labels(separator, raw))


def _lock_shared(mbox: IO[bytes]) -> None:
    """Mail servers rewrite an mbox in place. The lock ends when the file is closed."""
    give_up = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < give_up:
        try:
            fcntl.lockf(mbox, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            time.sleep(0.1)
        else:
            return
    raise TimeoutError(
        errno.EAGAIN, f"another program has kept it locked for {_LOCK_SECONDS} seconds"
    )
