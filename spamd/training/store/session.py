"""One command's use of the store: all its tables, its lock and its time."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, Literal

import msgspec

from spamd.mail.canonical import ID_STEM_BYTES
from spamd.state.files import Lock, run_lock, training_lock
from spamd.training.clock import Clock, advanced
from spamd.training.store.database import database_path, open_database
from spamd.training.store.events import Events
from spamd.training.store.fits import Fits
from spamd.training.store.folders import Folders
from spamd.training.store.forgotten import Forgotten
from spamd.training.store.labels import Labels
from spamd.training.store.samples import Samples

Note = Literal[
    "sources",
    "reading",
    "labelling",
    "at_odds",
    "published",
    "fitted_up_to",
    "uncorrected",
    "refused",
    "baseline",
    "traces",
    "clock",
]
_TIMES = (
    ("events", "arrived"),
    ("events", "time"),
    ("samples", "renewed"),
    ("folders", "last_read"),
)
_TURN_SECONDS = 1.0
_PAUSE_SECONDS = 0.02


class Store:
    def __init__(self, database: sqlite3.Connection, lock: Lock | None, *, dry_run: bool) -> None:
        """`lock` is the training lock, if it is held."""
        self.dry_run = dry_run
        self.samples = Samples(database)
        self.events = Events(database)
        self.labels = Labels(database)
        self.folders = Folders(database)
        self.fits = Fits(database)
        self.forgotten = Forgotten(database)
        self._database = database
        self._lock = None if dry_run else lock
        self._is_unlocked = False
        self._turn_began = time.monotonic()
        self._set_time(self._last_clock())

    def _set_time(self, last: Clock | None) -> None:
        self.began = time.time()
        """By the system's clock, as the times of files are."""
        self.clock = advanced(last, self.began)

    @property
    def now(self) -> float:
        return self.clock.now

    @property
    def is_stand_in(self) -> bool:
        """Whether this is a temporary database, and not the file itself."""
        return not self._database.execute("PRAGMA database_list").fetchone()[2]

    def trust_clock(self) -> None:
        self.clock = Clock(self.began, self.began)

    def keep_clock(self) -> None:
        """What a clock that was ahead has dated is then dated now, or it would stay too long."""
        if (last := self._last_clock()) and last.now > self.now:
            for table, column in _TIMES:
                query = f"UPDATE {table} SET {column} = :now WHERE {column} > :now"
                self._database.execute(query, {"now": self.now})
            self.labels.mark_all_stale()
        self.set_note("clock", self.clock)

    def _last_clock(self) -> Clock | None:
        if noted := self.note("clock"):
            return msgspec.convert(noted, Clock)
        query = "SELECT max(last_read) FROM folders UNION SELECT max(time) FROM events"
        latest = max((row[0] or 0) for row in self._database.execute(query))
        return Clock(latest, latest) if latest else None

    def note(self, name: Note) -> Any:
        row = self._database.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return msgspec.json.decode(row[0]) if row else None

    def set_note(self, name: Note, value: object) -> None:
        query = "INSERT OR REPLACE INTO notes VALUES (?, ?)"
        self._database.execute(query, (name, msgspec.json.encode(value)))

    def known_id(self, content_id: bytes) -> bytes:
        """That of a stored or forgotten message that differs only in its subject, or itself."""
        query = (
            "SELECT id FROM (SELECT id FROM samples UNION ALL "
            "SELECT value FROM forgotten WHERE kind = 'message') "
            "WHERE id BETWEEN ? AND ? ORDER BY id != ?, id"
        )
        stem = content_id[:ID_STEM_BYTES]
        last = stem.ljust(len(content_id), b"\xff")
        row = self._database.execute(query, (stem, last, content_id)).fetchone()
        return row[0] if row else content_id

    def name_of(self, sample: bytes) -> str:
        """For the sysadmin: its id, and a place where it was found."""
        query = "SELECT location FROM events JOIN folders ON folders.id = folder WHERE sample = ?"
        row = self._database.execute(query, (sample,)).fetchone()
        return f"sample {sample.hex()}" + (f", from {os.fsdecode(row[0])}" if row else "")

    def baseline(self) -> dict[bytes, tuple[bool, float]]:
        """The label of held-out samples, and the probability that an accepted trial gave them."""
        rows = self._database.execute("SELECT * FROM baseline")
        return {sample: (bool(is_spam), probability) for sample, is_spam, probability in rows}

    def set_baseline(self, rows: Iterable[tuple[bytes, tuple[bool, float]]]) -> None:
        self._database.execute("DELETE FROM baseline")
        self._database.executemany(
            "INSERT INTO baseline SELECT id, ?, ? FROM samples WHERE id = ?",
            ((*row, sample) for sample, row in rows),
        )

    def commit(self) -> None:
        if not self.dry_run:
            self._database.commit()

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        """For long work that only reads. Corrections go on meanwhile."""
        if not self._lock:
            yield
            return
        self.commit()
        self._lock.__exit__()
        self._is_unlocked = True
        try:
            yield
        finally:
            self._is_unlocked = False
            self._lock.__enter__()
            self._turn_began = time.monotonic()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """For a write that may come in the midst of such work."""
        with self._lock if self._lock and self._is_unlocked else nullcontext():
            yield
            if self._is_unlocked:
                self.commit()

    def take_turns(self) -> None:
        """Let the watcher in, if the lock has been held for long. All so far is committed."""
        if self._lock and time.monotonic() - self._turn_began > _TURN_SECONDS:
            with self.unlocked():
                time.sleep(_PAUSE_SECONDS)
            self._set_time(self.clock)  # or an event could be dated before an earlier one

    def compact(self) -> None:
        """Deleted rows are overwritten at once, but a page that was split may hold old copies."""
        self._database.execute("VACUUM")
        self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def open_store(
    state_dir: str, on_wait: Callable[[], None], *, dry_run: bool, is_run: bool = True
) -> Iterator[Store]:
    """To change it. A dry run creates nothing, and commits nothing."""
    with ExitStack() as stack:
        lock = None
        if not dry_run or database_path(state_dir).exists():
            if is_run:
                stack.enter_context(run_lock(state_dir, on_wait))
            lock = stack.enter_context(training_lock(state_dir, on_wait))
        database = stack.enter_context(open_database(state_dir, create=not dry_run))
        yield Store(database, lock, dry_run=dry_run)


@contextmanager
def read_store(state_dir: str) -> Iterator[Store]:
    """As it stands at this moment. This takes no lock, and waits for nobody."""
    with open_database(state_dir, create=False) as database:
        database.execute("BEGIN")
        yield Store(database, None, dry_run=True)
