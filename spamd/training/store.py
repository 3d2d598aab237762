"""The samples, and the observations that label them, in SQLite. docs/formats.md has the schema."""

import fcntl
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from spamd.mail.outline import Outline

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"spmd")
SYSADMIN = ""
"""The source of what is given on the command line. Any other source is a configured path."""

_SCHEMA = f"""
BEGIN;
CREATE TABLE samples (id BLOB PRIMARY KEY, outline BLOB NOT NULL);
CREATE TABLE observations (
    sample BLOB NOT NULL REFERENCES samples,
    source BLOB NOT NULL,
    is_spam INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_run INTEGER NOT NULL,
    PRIMARY KEY (sample, source)
) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# The one place where labels are derived: the sysadmin's word, else the folder that held the
# message most recently, else spam, since a copy in Junk was put there and the other just stayed.
_LABEL = """(
    SELECT is_spam FROM observations WHERE sample = samples.id
    ORDER BY source = x'' DESC, last_run DESC, is_spam DESC LIMIT 1
)"""


class StoreError(Exception):
    """The samples cannot be used; the message says why."""


class SampleStore:
    """One training run's view of the samples."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._now = int(time.time())
        last_run = database.execute("SELECT max(last_run) FROM observations").fetchone()[0]
        self._run = (last_run or 0) + 1

    def label(self, content_id: bytes) -> bool | None:
        """Whether the message is spam; None if it is unknown."""
        query = f"SELECT {_LABEL} FROM samples WHERE id = ?"
        row = self._database.execute(query, (content_id,)).fetchone()
        return bool(row[0]) if row else None

    def observe(self, content_id: bytes, outline: Outline, source: str, is_spam: bool) -> None:
        # Copies can differ in lesser headers. Keeping the least makes their order irrelevant.
        self._database.execute(
            "INSERT INTO samples VALUES (?, ?) ON CONFLICT (id) DO UPDATE "
            "SET outline = excluded.outline WHERE excluded.outline < outline",
            (content_id, zlib.compress(msgspec.msgpack.encode(outline), 1)),
        )
        self._database.execute(
            "INSERT INTO observations VALUES (?, ?, ?, ?, ?) ON CONFLICT (sample, source) "
            "DO UPDATE SET is_spam = excluded.is_spam, last_run = excluded.last_run",
            (content_id, os.fsencode(source), is_spam, self._now, self._run),
        )

    def commit(self) -> None:
        self._database.commit()

    def count(self) -> tuple[int, int]:
        """How many spam, and how many ham."""
        query = f"SELECT total({_LABEL}), count(*) FROM samples"
        spam, total = self._database.execute(query).fetchone()
        return int(spam), total - int(spam)

    def samples(self) -> Iterator[tuple[bool, bytes]]:
        """Labels and packed outlines by content id: a shuffle that only the content decides."""
        query = f"SELECT {_LABEL}, outline FROM samples ORDER BY id"
        return ((bool(is_spam), packed) for is_spam, packed in self._database.execute(query))


def unpack_outline(packed: bytes) -> Outline:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=Outline)


@contextmanager
def open_store(state_dir: str, on_wait: Callable[[], None]) -> Iterator[SampleStore]:
    """Open or create the store, holding the training lock. What is not committed is undone."""
    Path(state_dir).mkdir(mode=0o700, parents=True, exist_ok=True)
    path = Path(state_dir, "samples.sqlite")
    with open(path.with_name("train.lock"), "ab", opener=_private) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(lock, fcntl.LOCK_EX)
        os.close(_private(path, os.O_CREAT | os.O_WRONLY))  # SQLite would let everyone read it
        try:
            with closing(sqlite3.connect(path)) as database:
                _check_format(database, path)
                yield SampleStore(database)
        except sqlite3.OperationalError as error:
            raise StoreError(f"{path}: {error}") from None
        except sqlite3.DatabaseError as error:
            remedy = "restore it from a backup, or move it away and train afresh"
            raise StoreError(f"{path}: {error}; {remedy}") from None


def _private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        database.executescript(_SCHEMA)
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise StoreError(f"{path} is not a store of spamd samples")
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version != FORMAT_VERSION:
        raise StoreError(f"{path} has format {version}, and this spamd reads {FORMAT_VERSION}")
