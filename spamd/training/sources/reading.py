"""Read the messages in a file, without changing it or trusting it."""

import codecs
import fcntl
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from typing import IO

from msgspec import Struct

from spamd.mail.headers import skip_mbox_line, starts_with_field
from spamd.training.sources.mbox import split_mbox
from spamd.training.sources.paths import STANDARD_INPUT, MailFile, OnSkip, Skip, os_skip

_HEAD_BYTES = 64 << 10
_LOCK_SECONDS = 30
_CR_MAIL = re.compile(rb"From |[\w-]+: ")
_PACKED = (b"\x1f\x8b", b"BZh", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"Dovecot-LZ4", b"CRYPTED")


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


def read_messages(
    file: MailFile, max_bytes: int, on_skip: OnSkip, *, only_mail: bool
) -> Iterator[Message]:
    """Only a named file may lack headers, and with `only_mail` not even that."""
    try:
        descriptor = _open(file)
        try:
            yield from _read(descriptor, file, max_bytes, only_mail or not file.named)
        finally:
            os.close(descriptor)
    except _NotMailError as error:
        on_skip(Skip(file.path, str(error)))
    except _UnreadableError as error:
        on_skip(Skip(file.path, str(error), is_failure=file.named))
    except OSError as error:
        on_skip(os_skip(file.path, error))


def _open(file: MailFile) -> int:
    if file.path == STANDARD_INPUT:
        return os.dup(0)
    # In a user's folder, a link may point anywhere and a FIFO would block for ever.
    return os.open(file.path, os.O_RDONLY | (0 if file.named else os.O_NOFOLLOW | os.O_NONBLOCK))


def _read(descriptor: int, file: MailFile, max_bytes: int, only_mail: bool) -> Iterator[Message]:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        if not file.named:
            raise _NotMailError("not a regular file")
        with open(descriptor, "rb", closefd=False) as pipe, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(pipe, copy)  # reading an mbox needs to seek
            copy.flush()
            yield from _read(copy.fileno(), file, max_bytes, only_mail)
        return

    whole_head = os.pread(descriptor, min(status.st_size, _HEAD_BYTES), 0)
    head = whole_head.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")  # as editors save it
    start = len(whole_head) - len(head)
    _check_beginning(head, only_mail)
    if skip_mbox_line(head) and not (file.in_maildir or file.path.lower().endswith(".eml")):
        with open(descriptor, "rb", closefd=False) as mbox:
            mbox.seek(start)
            yield from _mbox_messages(mbox, file.path, status.st_size, max_bytes)
        return
    if status.st_size > _HEAD_BYTES:
        head = os.pread(descriptor, min(status.st_size, max_bytes), start)
    yield Message(file.path, head)


def _check_beginning(head: bytes, only_mail: bool) -> None:
    if head.find(b"\n") < 0 and head.count(b"\r") > 1 and _CR_MAIL.match(head):
        raise _UnreadableError("its lines end in CR alone; convert them to LF or CRLF")
    if starts_with_field(head) or skip_mbox_line(head):
        return
    if head.startswith(_PACKED):
        raise _UnreadableError("compressed or encrypted; give an unpacked copy")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise _UnreadableError("saved as UTF-16, which mail never is; save the original")
    if only_mail:
        raise _NotMailError("not mail: it does not begin with a header")


def _mbox_messages(mbox: IO[bytes], path: str, size: int, max_bytes: int) -> Iterator[Message]:
    _lock_shared(mbox)
    for number, raw in split_mbox(mbox, mbox.readline(_HEAD_BYTES), max_bytes):
        is_only = number == 1 and mbox.tell() >= size
        yield Message(path if is_only else f"{path}:{number}", raw, len(raw) / size)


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
    raise _UnreadableError(f"another program has kept it locked for {_LOCK_SECONDS} seconds")
