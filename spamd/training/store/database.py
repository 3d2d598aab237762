"""Open the database, and name the cause if that or any later step fails."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import msgspec

from spamd.state.files import open_private
from spamd.training.store.schema import APPLICATION_ID, STEPS

FORMAT_VERSION = len(STEPS)
_BUSY_SECONDS = 600
_REMEDY = "restore it from a backup, or move it away and train afresh"
_SESSION = """
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA journal_size_limit = 0;
PRAGMA cache_size = -64000; -- KiB at most
"""


class StoreError(Exception):
    """The samples cannot be used; the message says why."""


def database_path(state_dir: str) -> Path:
    return Path(state_dir, "samples.sqlite")


@contextmanager
def open_database(state_dir: str, *, create: bool) -> Iterator[sqlite3.Connection]:
    """What is not committed is undone. Without `create`, a missing or older one is stood in for."""
    path = database_path(state_dir)
    if create and not path.exists():
        os.close(open_private(path, os.O_CREAT | os.O_WRONLY))  # SQLite would let everyone read it
    try:
        with closing(_connect(path, may_change=create)) as database:
            try:
                yield database
            except (sqlite3.DatabaseError, LookupError, TypeError, ValueError):
                # SQLite trusts its indexes, so a damaged one shows as a row that is missing.
                database.rollback()
                if _is_sound(database):
                    raise
                raise _damage(database, path, may_repair=create) from None
    except sqlite3.OperationalError as error:
        # Where SQLite cannot make its log, it says only "disk I/O error".
        is_full = path.exists() and not shutil.disk_usage(path).free
        raise StoreError(f"{path}: {'the disk is full' if is_full else error}") from None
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


def _connect(path: Path, *, may_change: bool) -> sqlite3.Connection:
    with ExitStack() as stack:
        database = sqlite3.connect(path if path.exists() else "", timeout=_BUSY_SECONDS)
        stack.callback(database.close)
        version = _format_of(database, path)
        if may_change:
            database.execute("PRAGMA journal_mode = WAL")  # so that readers never wait
        elif 0 < version < FORMAT_VERSION or (not version and path.exists()):
            with closing(database) as stored:
                database = sqlite3.connect("")
                stored.backup(database)
        database.executescript(_SESSION)
        if steps := "".join(STEPS[version:]):
            database.executescript(
                f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )
        stack.pop_all()
    return database


def _format_of(database: sqlite3.Connection, path: Path) -> int:
    """0 if it is empty."""
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return 0
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise StoreError(f"{path} is not a store of spamd samples")
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise StoreError(f"{path} has format {version}, and this spamd reads {FORMAT_VERSION}")
    return version
