"""One command's use of the store: all its tables, in one transaction, at one time."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import msgspec

from spamd.state.files import training_lock
from spamd.training.clock import Clock, advanced
from spamd.training.store.database import database_path, open_database
from spamd.training.store.fits import Fits
from spamd.training.store.folders import Folders
from spamd.training.store.forgotten import Forgotten
from spamd.training.store.observations import Observations
from spamd.training.store.samples import Samples

Note = Literal["sources", "reading", "published", "refused", "baseline", "traces", "clock"]
_TIMES = (
    ("observations", "arrived"),
    ("observations", "since"),
    ("observations", "left_at"),
    ("samples", "renewed"),
    ("folders", "last_read"),
)


class Store:
    def __init__(self, database: sqlite3.Connection, *, dry_run: bool) -> None:
        self.dry_run = dry_run
        self.samples = Samples(database)
        self.observations = Observations(database)
        self.folders = Folders(database)
        self.fits = Fits(database)
        self.forgotten = Forgotten(database)
        self._database = database
        self.began = time.time()
        """By the system's clock, as the times of files are."""
        self.clock = advanced(self._last_clock(), self.began)

    @property
    def now(self) -> float:
        return self.clock.now

    def trust_clock(self) -> None:
        self.clock = Clock(self.began, self.began)

    def keep_clock(self) -> None:
        """What a clock that was ahead has dated is then dated now, or it would stay too long."""
        if (last := self._last_clock()) and last.now > self.now:
            for table, column in _TIMES:
                query = f"UPDATE {table} SET {column} = :now WHERE {column} > :now"
                self._database.execute(query, {"now": self.now})
        self.set_note("clock", self.clock)

    def _last_clock(self) -> Clock | None:
        if noted := self.note("clock"):
            return msgspec.convert(noted, Clock)
        query = "SELECT max(last_read) FROM folders UNION SELECT max(since) FROM observations"
        latest = max((row[0] or 0) for row in self._database.execute(query))
        return Clock(latest, latest) if latest else None

    def note(self, name: Note) -> Any:
        row = self._database.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return msgspec.json.decode(row[0]) if row else None

    def set_note(self, name: Note, value: object) -> None:
        query = "INSERT OR REPLACE INTO notes VALUES (?, ?)"
        self._database.execute(query, (name, msgspec.json.encode(value)))

    def name_of(self, sample: bytes) -> str:
        """For the sysadmin: its id, and a place where it was found."""
        query = "SELECT location FROM observations JOIN folders ON id = folder WHERE sample = ?"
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

    def compact(self) -> None:
        """Deleted rows are overwritten at once, but a page that was split may hold old copies."""
        self._database.execute("VACUUM")


@contextmanager
def open_store(state_dir: str, on_wait: Callable[[], None], *, dry_run: bool) -> Iterator[Store]:
    """Holds the training lock. A dry run creates nothing, and commits nothing."""
    with ExitStack() as stack:
        if not dry_run or database_path(state_dir).exists():
            stack.enter_context(training_lock(state_dir, on_wait))
        yield Store(
            stack.enter_context(open_database(state_dir, create=not dry_run)), dry_run=dry_run
        )
