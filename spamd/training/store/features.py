"""Each sample's features, computed once for each feature version and recipe."""

import sqlite3
import struct

import msgspec
import numpy as np
import zstandard
from xxhash import xxh3_64_digest

from spamd.classify.examples import Extract
from spamd.classify.recipe import FEATURE_VERSION, Recipe
from spamd.classify.table import GROUPS
from spamd.training.store.fits import FitLabel

_SIZES = struct.Struct(f"<{1 + len(GROUPS)}I")
_COMPRESSOR = zstandard.ZstdCompressor(level=1, write_checksum=True)
_DECOMPRESSOR = zstandard.ZstdDecompressor()


def recipe_key(recipe: Recipe) -> bytes:
    return xxh3_64_digest(msgspec.json.encode((FEATURE_VERSION, recipe)))


def pack_features(extract: Extract) -> bytes:
    """The slots are sorted, so the high bytes of their differences are nearly all zero."""
    steps = np.diff(extract.slots, prepend=np.uint32(0)).astype("<u4")
    by_byte = steps.view(np.uint8).reshape(-1, 4).T.tobytes()
    return _COMPRESSOR.compress(_SIZES.pack(len(steps), *extract.sizes) + by_byte + extract.text)


def unpack_features(packed: bytes, label: FitLabel, number: int) -> Extract:
    """Raises ZstdError if the disk has damaged them."""
    content = _DECOMPRESSOR.decompress(packed)
    count, *sizes = _SIZES.unpack_from(content)
    by_byte = np.frombuffer(content, np.uint8, 4 * count, _SIZES.size).reshape(4, -1)
    slots = np.stack(by_byte, axis=1).view("<u4").ravel().cumsum(dtype=np.uint32)  # type: ignore[call-overload]
    text = content[_SIZES.size + by_byte.size :]
    return Extract(number, label.is_spam, label.weight, label.doubt, sizes, slots, text)


class Features:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, sample: bytes, key: bytes) -> bytes | None:
        query = "SELECT features FROM features WHERE sample = ? AND recipe = ?"
        row = self._database.execute(query, (sample, key)).fetchone()
        return row[0] if row else None

    def put(self, rows: list[tuple[bytes, bytes]], key: bytes) -> None:
        query = "INSERT OR REPLACE INTO features SELECT id, ?, ? FROM samples WHERE id = ?"
        self._database.executemany(query, ((key, packed, sample) for sample, packed in rows))
