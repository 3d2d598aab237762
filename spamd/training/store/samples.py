"""The messages that are learnt from."""

import sqlite3
from collections.abc import Iterable, Iterator

import msgspec
import zstandard

from spamd.mail.outline import Outline

DAMAGE = (zstandard.ZstdError, msgspec.DecodeError)
"""What `Samples.outline` raises for a sample that the disk has damaged."""
_COMPRESSOR = zstandard.ZstdCompressor(level=1, write_checksum=True)
_DECOMPRESSOR = zstandard.ZstdDecompressor()


def pack(outline: Outline) -> bytes:
    return _COMPRESSOR.compress(msgspec.msgpack.encode(outline))


def unpack(packed: bytes) -> Outline:
    return msgspec.msgpack.decode(_DECOMPRESSOR.decompress(packed), type=Outline)


class Samples:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def __contains__(self, sample: bytes) -> bool:
        found = self._database.execute("SELECT 1 FROM samples WHERE id = ?", (sample,))
        return found.fetchone() is not None

    def __iter__(self) -> Iterator[bytes]:
        return iter([sample for (sample,) in self._database.execute("SELECT id FROM samples")])

    def add(self, sample: bytes, mailing: int, sender: int, packed_outline: bytes) -> None:
        self._database.execute(
            "INSERT OR IGNORE INTO samples (id, mailing, sender) VALUES (?, ?, ?)",
            (sample, mailing, sender),
        )
        # Copies can differ in lesser headers. Keeping the least makes their order irrelevant.
        self._database.execute(
            "INSERT INTO outlines VALUES (?, ?) ON CONFLICT DO UPDATE "
            "SET outline = excluded.outline WHERE excluded.outline < outline",
            (sample, packed_outline),
        )

    def outline(self, sample: bytes) -> Outline:
        return unpack(self.packed(sample))

    def packed(self, sample: bytes) -> bytes:
        query = "SELECT outline FROM outlines WHERE sample = ?"
        packed: bytes = self._database.execute(query, (sample,)).fetchone()[0]
        return packed

    def delete(self, samples: Iterable[bytes]) -> None:
        self._database.executemany("DELETE FROM samples WHERE id = ?", zip(samples))

    def delete_eventless(self) -> None:
        query = "DELETE FROM samples WHERE id NOT IN (SELECT sample FROM events)"
        self._database.execute(query)

    def renew(self, samples: Iterable[bytes], now: float) -> None:
        query = "UPDATE samples SET renewed = ? WHERE id = ?"
        self._database.executemany(query, ((now, sample) for sample in samples))

    def renewed(self) -> dict[bytes, float]:
        return dict(self._database.execute("SELECT id, renewed FROM samples WHERE renewed"))

    def note_rescored(self, probabilities: Iterable[tuple[float, bytes]]) -> None:
        self._database.executemany("UPDATE samples SET rescored = ? WHERE id = ?", probabilities)

    def is_like_earlier(self, sample: bytes) -> bool | None:
        query = "SELECT is_like_earlier FROM samples WHERE id = ?"
        answer = self._database.execute(query, (sample,)).fetchone()[0]
        return None if answer is None else bool(answer)

    def note_likeness(self, sample: bytes, answer: bool) -> None:
        query = "UPDATE samples SET is_like_earlier = ? WHERE id = ?"
        self._database.execute(query, (answer, sample))
