"""What each kept model was fitted to, so that it can be fitted again without some of it."""

import sqlite3
from collections.abc import Collection, Sequence

import msgspec


class Label(msgspec.Struct, frozen=True, array_like=True, gc=False):
    sample: bytes
    is_spam: bool
    weight: float
    doubt: float


class Fits:
    """By the time in the name of the kept model."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, time: int) -> list[Label] | None:
        row = self._database.execute("SELECT labels FROM fits WHERE time = ?", (time,)).fetchone()
        return msgspec.msgpack.decode(row[0], type=list[Label]) if row else None

    def put(self, time: int, labels: Sequence[Label]) -> None:
        query = "INSERT OR REPLACE INTO fits VALUES (?, ?)"
        self._database.execute(query, (time, msgspec.msgpack.encode(labels)))

    def keep_only(self, times: Collection[int]) -> None:
        self._database.execute(f"DELETE FROM fits WHERE time NOT IN ({', '.join(map(str, times))})")
