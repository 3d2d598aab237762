"""Open the database, and name the cause if that or any later step fails."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from spamd.state.files import open_private

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"spmd")
_SCHEMA = f"""
BEGIN;
CREATE TABLE samples (
    id BLOB PRIMARY KEY,
    mailing INTEGER NOT NULL,
    sender INTEGER NOT NULL,
    leaning INTEGER,
    renewed REAL NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE TABLE outlines (
    sample BLOB PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
    outline BLOB NOT NULL
);
CREATE TABLE folders (
    id INTEGER PRIMARY KEY,
    location BLOB NOT NULL,
    role TEXT NOT NULL,
    source TEXT NOT NULL,
    user TEXT NOT NULL,
    last_read REAL,
    UNIQUE (location, role)
);
CREATE TABLE files (
    folder INTEGER NOT NULL REFERENCES folders ON DELETE CASCADE,
    key BLOB NOT NULL,
    message BLOB NOT NULL,
    skipped TEXT,
    reporter TEXT,
    is_gone INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (folder, key, message)
) WITHOUT ROWID;
CREATE INDEX files_by_message ON files (message);
CREATE TABLE observations (
    sample BLOB NOT NULL REFERENCES samples ON DELETE CASCADE,
    user TEXT NOT NULL,
    folder INTEGER NOT NULL,
    is_spam INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    probability REAL,
    delivery INTEGER NOT NULL,
    arrived REAL NOT NULL,
    since REAL NOT NULL,
    is_founding INTEGER NOT NULL,
    is_unread INTEGER NOT NULL,
    was_filed INTEGER,
    was_moved INTEGER NOT NULL,
    left_at REAL,
    PRIMARY KEY (sample, user)
) WITHOUT ROWID;
CREATE TABLE baseline (
    sample BLOB PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
    is_spam INTEGER NOT NULL,
    probability REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE fits (time INTEGER PRIMARY KEY, labels BLOB NOT NULL);
CREATE TABLE forgotten (kind TEXT, value BLOB, PRIMARY KEY (kind, value)) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_REMEDY = "restore it from a backup, or move it away and train afresh"
_SESSION = """
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA cache_size = -300000; -- KiB at most. Keys are random, so a large first run touches all.
"""


class StoreError(Exception):
    """The samples cannot be used; the message says why."""


def database_path(state_dir: str) -> Path:
    return Path(state_dir, "samples.sqlite")


@contextmanager
def open_database(state_dir: str, *, create: bool) -> Iterator[sqlite3.Connection]:
    """What is not committed is undone. Without `create`, a missing one is stood in for."""
    path = database_path(state_dir)
    if create:
        os.close(open_private(path, os.O_CREAT | os.O_WRONLY))  # SQLite would let everyone read it
    try:
        with closing(sqlite3.connect(path if path.exists() else "")) as database:
            database.executescript(_SESSION)
            _check_format(database, path)
            try:
                yield database
            except (sqlite3.DatabaseError, LookupError, TypeError, ValueError):
                # SQLite trusts its indexes, so a damaged one shows as a row that is missing.
                database.rollback()
                if _is_sound(database):
                    raise
                raise _damage(database, path, may_repair=create) from None
    except sqlite3.OperationalError as error:
        raise StoreError(f"{path}: {error}") from None
    except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoreError(f"{path}: {error}; {_REMEDY}") from None


def _is_sound(database: sqlite3.Connection) -> bool:
    try:
        is_whole = database.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
        return is_whole and not database.execute("PRAGMA foreign_key_check").fetchone()
    except sqlite3.OperationalError:
        return True  # such as a full disk, which the first error names
    except sqlite3.DatabaseError:
        return False


def _damage(database: sqlite3.Connection, path: Path, *, may_repair: bool) -> StoreError:
    if not may_repair:
        return StoreError(f"{path} is damaged; `spamd train` tries to repair it")
    with suppress(sqlite3.DatabaseError):
        database.executescript("BEGIN; REINDEX;")
        if _is_sound(database):
            database.commit()
            return StoreError(f"{path} had a damaged index, which is now rebuilt; run this again")
    return StoreError(f"{path} is damaged; {_REMEDY}")


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        database.executescript(_SCHEMA)
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise StoreError(f"{path} is not a store of spamd samples")
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version != FORMAT_VERSION:
        raise StoreError(f"{path} has format {version}, and this spamd reads {FORMAT_VERSION}")
