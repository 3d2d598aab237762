"""The folders that have been read, and the files in them, so that none is read twice."""

import os
import sqlite3
from collections.abc import Collection, Iterable

from msgspec import Struct

from spamd.mail.printable import printable
from spamd.mailboxes.folder import Origin, Role

NO_MESSAGE = b""


class KnownFolder(Struct, frozen=True):
    id: int
    origin: Origin
    last_read: float | None


class Holdings(Struct, frozen=True):
    """The roles of the folders in one mailbox that have, or had until this run, a message."""

    staying: set[Role]
    leaving: set[Role]
    skipped: set[Role]
    """Those that have it without its being learnt. They are not in the other two."""


class Folders:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def all(self) -> list[KnownFolder]:
        rows = self._database.execute(
            "SELECT id, source, role, location, user, last_read FROM folders"
        )
        return [
            KnownFolder(number, Origin(source, role, os.fsdecode(location), user), last_read)
            for number, source, role, location, user, last_read in rows
        ]

    def enter(self, origin: Origin) -> KnownFolder:
        """A folder keeps the user that it was first given, as its observations do."""
        location = os.fsencode(origin.location)
        source = printable(origin.source)
        self._database.execute(
            "INSERT INTO folders VALUES (NULL, ?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE "
            "SET source = excluded.source WHERE source != excluded.source",
            (location, origin.role, source, printable(origin.user)),
        )
        query = "SELECT id, user, last_read FROM folders WHERE location = ? AND role = ?"
        number, user, last_read = self._database.execute(query, (location, origin.role)).fetchone()
        return KnownFolder(number, Origin(source, origin.role, origin.location, user), last_read)

    def mark_read(self, folders: Iterable[KnownFolder], now: float) -> None:
        query = "UPDATE folders SET last_read = ? WHERE id = ?"
        self._database.executemany(query, ((now, folder.id) for folder in folders))

    def delete(self, folders: Collection[KnownFolder]) -> None:
        """With their files, and with what was observed in them."""
        if folders:
            numbers = ", ".join(str(folder.id) for folder in folders)
            self._database.execute(f"DELETE FROM observations WHERE folder IN ({numbers})")
            self._database.execute(f"DELETE FROM folders WHERE id IN ({numbers})")

    def delete_idle(self, unread_since: float) -> None:
        self._database.execute(
            "DELETE FROM folders WHERE coalesce(last_read, 0) < ? "
            "AND id NOT IN (SELECT folder FROM observations)",
            (unread_since,),
        )

    def keys(self, folder: KnownFolder) -> dict[bytes, int]:
        """With the number of messages that were taken from each."""
        query = "SELECT key, sum(skipped IS NULL) FROM files WHERE folder = ? GROUP BY key"
        return dict(self._database.execute(query, (folder.id,)))

    def add_file(
        self,
        folder: KnownFolder,
        key: bytes,
        message: bytes,
        skipped: str | None = None,
        reporter: str | None = None,
    ) -> None:
        query = "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, 0)"
        self._database.execute(query, (folder.id, key, message, skipped, reporter))

    def holdings(self, message: bytes, user: str) -> Holdings:
        found = Holdings(set(), set(), set())
        query = (
            "SELECT role, is_gone, skipped FROM files CROSS JOIN folders ON id = folder "
            "WHERE message = ? AND user = ?"
        )
        for role, is_gone, skipped in self._database.execute(query, (message, user)):
            (found.skipped if skipped else found.leaving if is_gone else found.staying).add(role)
        return found

    def messages_seen(self, *, since: float) -> set[bytes]:
        """Those in the folders that have been read since then."""
        query = "SELECT message FROM files JOIN folders ON id = folder WHERE last_read >= ?"
        return {message for (message,) in self._database.execute(query, (since,))}

    def mark_gone(self, folder: KnownFolder, keys: Iterable[bytes], *, is_gone: bool) -> set[bytes]:
        """Returns the messages that these files held."""
        query = "UPDATE files SET is_gone = ? WHERE folder = ? AND key = ? RETURNING message"
        rows = (
            row for key in keys for row in self._database.execute(query, (is_gone, folder.id, key))
        )
        return {message for (message,) in rows} - {NO_MESSAGE}

    def remove_files(self, folder: KnownFolder, keys: Iterable[bytes]) -> None:
        query = "DELETE FROM files WHERE folder = ? AND key = ?"
        self._database.executemany(query, ((folder.id, key) for key in keys))

    def retry_skipped(self) -> None:
        """Under another key, a file is read again, and what was taken from it is still known."""
        self._database.execute(
            "UPDATE OR REPLACE files SET key = CAST(key || '/' AS BLOB) WHERE (folder, key) IN "
            "(SELECT folder, key FROM files WHERE skipped IS NOT NULL)"
        )

    def skipped(self) -> list[tuple[int, str, str | None, int]]:
        """Folder, cause, reporter, and how many."""
        return self._database.execute(
            "SELECT folder, skipped, reporter, count(*) FROM files "
            "WHERE skipped IS NOT NULL GROUP BY 1, 2, 3"
        ).fetchall()

    def strike_reporters(self, reporters: Iterable[str], cause: str) -> None:
        query = "UPDATE files SET reporter = NULL, skipped = ? WHERE reporter = ?"
        self._database.executemany(query, ((cause, reporter) for reporter in reporters))

    def strike_messages(self, messages: Iterable[bytes], cause: str) -> None:
        query = "UPDATE files SET skipped = ? WHERE message = ?"
        self._database.executemany(query, ((cause, message) for message in messages))
