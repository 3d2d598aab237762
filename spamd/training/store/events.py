"""The events, in the order in which they were noticed."""

import sqlite3
from collections.abc import Iterable
from itertools import groupby

from msgspec.structs import astuple

from spamd.mailboxes.marks import NOT_JUNK
from spamd.training.events import Event
from spamd.training.labels.rules import History

_INSERT = f"INSERT INTO events VALUES ({'?, ' * (len(Event.__struct_fields__) - 1)}NULL)"
_MARKS_OF_A_CLIENT = 10
"""A person does not mark so much mail as not junk that nobody had taken for junk."""


class Events:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, event: Event) -> None:
        self._database.execute(_INSERT, astuple(event)[:-1])

    def latest_id(self) -> int:
        row = self._database.execute("SELECT seq FROM sqlite_sequence").fetchone()
        return int(row[0]) if row else 0

    def of_sample(self, sample: bytes) -> list[Event]:
        query = "SELECT * FROM events WHERE sample = ? ORDER BY id"
        return [Event(*row) for row in self._database.execute(query, (sample,))]

    def of_sender(self, sender: int) -> list[History]:
        rows = self._database.execute(
            "SELECT samples.id, mailing, rescored, events.* FROM samples CROSS JOIN events "
            "ON sample = samples.id WHERE sender = ? ORDER BY samples.id, events.id",
            (sender,),
        )
        return [
            History(sample, mailing, rescored, [Event(*row[3:]) for row in own])
            for (sample, mailing, rescored), own in groupby(rows, lambda row: row[:3])
        ]

    def users(self) -> set[str]:
        return {user for (user,) in self._database.execute("SELECT DISTINCT user FROM events")}

    def users_with_marking_clients(self) -> set[str]:
        rows = self._database.execute(
            f"SELECT user FROM events WHERE marks & {NOT_JUNK} GROUP BY user "
            f"HAVING count(DISTINCT sample) FILTER (WHERE verdict = 'ham') >= {_MARKS_OF_A_CLIENT}"
        )
        return {user for (user,) in rows}

    def withdraw(self, sample: bytes, user: str, kinds: str) -> bool:
        """Delete a user's earlier word on a sample. `kinds` is "given" or "reported"."""
        query = "DELETE FROM events WHERE sample = ? AND user = ? AND kind LIKE ?"
        return self._database.execute(query, (sample, user, f"{kinds}-%")).rowcount > 0

    def delete_of(self, users: Iterable[str], folders: Iterable[int]) -> set[bytes]:
        """With all that a user did to a copy whose last place is in these folders.

        Returns the samples concerned.
        """
        numbers = ", ".join(map(str, folders))
        rows = self._database.execute(
            f"DELETE FROM events WHERE folder IN ({numbers}) OR (sample, user) IN ("
            "SELECT sample, user FROM (SELECT sample, user, folder, max(id) FROM events "
            f"WHERE kind NOT LIKE 'left-%' GROUP BY sample, user) WHERE folder IN ({numbers})"
            ") RETURNING sample"
        ).fetchall()
        for user in users:
            query = "DELETE FROM events WHERE user = ? RETURNING sample"
            rows += self._database.execute(query, (user,)).fetchall()
        return {sample for (sample,) in rows}
