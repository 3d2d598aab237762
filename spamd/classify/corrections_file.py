"""Corrections on disk and in the store. docs/formats.md describes the layout."""

import math
import struct

from xxhash import xxh3_128_digest

from spamd.classify.model import Corrections
from spamd.classify.table import SLOTS

_MAGIC = b"spamd-corrections 1\n"
_CHECKSUM_BYTES = 16
_HEADER = struct.Struct("<12sI")  # the fitted model's id, and the number of lessons
MAX_BYTES = 100 + 8 * SLOTS


def pack_corrections(corrections: Corrections) -> bytes:
    content = b"".join(
        (
            _HEADER.pack(corrections.fitted_id.encode(), corrections.lessons),
            corrections.slots,
            corrections.changes,
        )
    )
    return _MAGIC + xxh3_128_digest(content) + content


def unpack_corrections(packed: bytes) -> tuple[Corrections, bytes] | None:
    """With their checksum. None if they are damaged: the fitted model is sound without them."""
    start = len(_MAGIC) + _CHECKSUM_BYTES
    checksum, content = packed[len(_MAGIC) : start], packed[start:]
    count, rest = divmod(len(content) - _HEADER.size, 8)
    if not packed.startswith(_MAGIC) or checksum != xxh3_128_digest(content) or count < 0 or rest:
        return None
    fitted_id, lessons = _HEADER.unpack_from(content)
    columns = memoryview(content)[_HEADER.size :]
    slots, changes = columns[: 4 * count].cast("I"), columns[4 * count :].cast("f")
    if max(slots, default=0) >= SLOTS or not math.isfinite(sum(changes)):
        return None
    return Corrections(fitted_id.decode(errors="replace"), lessons, slots, changes), checksum
