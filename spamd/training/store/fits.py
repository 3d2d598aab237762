"""What each kept model was fitted to, so that it can be fitted again without some of it."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence

import msgspec

from spamd.training.labels.rules import Label


class FitLabel(msgspec.Struct, frozen=True, array_like=True, gc=False):
    sample: bytes
    is_spam: bool
    weight: float
    doubt: float


def learnt_from(labels: Iterable[Label]) -> list[FitLabel]:
    return [FitLabel(e.sample, e.is_spam, e.weight, e.doubt) for e in labels if e.weight]


class Fits:
    """By the time in the name of the kept model."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, time: int) -> list[FitLabel] | None:
        row = self._database.execute("SELECT labels FROM fits WHERE time = ?", (time,)).fetchone()
        return msgspec.msgpack.decode(row[0], type=list[FitLabel]) if row else None

    def put(self, time: int, labels: Sequence[FitLabel]) -> None:
        query = "INSERT OR REPLACE INTO fits VALUES (?, ?)"
        self._database.execute(query, (time, msgspec.msgpack.encode(labels)))

    def keep_only(self, times: Collection[int]) -> None:
        self._database.execute(f"DELETE FROM fits WHERE time NOT IN ({', '.join(map(str, times))})")
