"""The folders that have been read, and the files in them, so that none is read twice."""

import os
import sqlite3
from collections.abc import Iterable
from itertools import starmap

from msgspec import Struct
from msgspec.structs import astuple

from spamd.mail.printable import printable
from spamd.mailboxes.folder import Origin, Role

NO_MESSAGE = b""


class KnownFolder(Struct, frozen=True):
    id: int
    origin: Origin
    last_read: float | None


class File(Struct, frozen=True, gc=False):
    """A message in a folder. An mbox has one key for all its messages."""

    key: bytes
    message: bytes
    skipped: str | None = None
    """Why it is not learnt."""
    reporter: str | None = None
    marks: int = 0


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
        """A folder keeps the user that it was first given, as its events do."""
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

    def delete(self, folders: Iterable[KnownFolder]) -> None:
        """With their files."""
        query = "DELETE FROM folders WHERE id = ?"
        self._database.executemany(query, ((folder.id,) for folder in folders))

    def delete_idle(self, unread_since: float) -> None:
        self._database.execute(
            "DELETE FROM folders WHERE coalesce(last_read, 0) < ? "
            "AND id NOT IN (SELECT folder FROM events)",
            (unread_since,),
        )

    def files(self, folder: KnownFolder) -> list[File]:
        query = "SELECT key, message, skipped, reporter, marks FROM files WHERE folder = ?"
        return list(starmap(File, self._database.execute(query, (folder.id,))))

    def put_file(self, folder: KnownFolder, file: File) -> None:
        query = "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)"
        self._database.execute(query, (folder.id, *astuple(file)))

    def roles_holding(self, message: bytes, user: str) -> set[Role]:
        """Those of the user's folders that have this message."""
        query = (
            "SELECT role FROM files CROSS JOIN folders ON id = folder "
            "WHERE message = ? AND user = ? AND skipped IS NULL"
        )
        return {role for (role,) in self._database.execute(query, (message, user))}

    def messages_seen(self, *, since: float) -> set[bytes]:
        """Those in the folders that have been read since then."""
        query = "SELECT message FROM files JOIN folders ON id = folder WHERE last_read >= ?"
        return {message for (message,) in self._database.execute(query, (since,))}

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
