"""The model on disk. docs/formats.md describes the layout."""

import mmap
import os
import struct
from typing import IO

import msgspec
import numpy as np
from xxhash import xxh3_128

from spamd.classify.corrections_file import unpack_corrections
from spamd.classify.model import Model, Summary
from spamd.classify.recipe import FEATURE_VERSION, READABLE_FEATURE_VERSIONS
from spamd.classify.table import SLOTS, Table

FORMAT_VERSION = 1
_MAGIC = b"spamd-model\n"
_PREFIX = struct.Struct("<12sI16sI")  # magic, format version, checksum, feature version
_CHECKED_FROM = _PREFIX.size - 4
_HEADER_BYTES = 64 << 10
_COLUMNS = ("<f4", "<u4", "<u4")
FILE_BYTES = _HEADER_BYTES + 4 * SLOTS * len(_COLUMNS)


class ModelError(Exception):
    """The model cannot be used; the message says why."""


def write_model(model: Model, file: IO[bytes]) -> None:
    table = model.table
    if not np.isfinite(table.weights).all():
        raise ModelError("the fit gave weights that are not finite")
    summary = msgspec.json.encode(model.summary).ljust(_HEADER_BYTES - _PREFIX.size)
    columns = zip((table.weights, table.spam, table.ham), _COLUMNS, strict=True)
    blocks = [memoryview(summary), *(column.astype(t, copy=False).data for column, t in columns)]
    checksum = xxh3_128(struct.pack("<I", FEATURE_VERSION))
    for block in blocks:
        checksum.update(block)
    file.write(_PREFIX.pack(_MAGIC, FORMAT_VERSION, checksum.digest(), FEATURE_VERSION))
    file.writelines(blocks)
    file.flush()


def map_model(
    descriptor: int, *, verify: bool = True, corrections: bytes = b"", in_place: bool = False
) -> Model:
    """Map an open model file. Skip `verify` only for a file that another process has verified.

    Corrections count if they are sound and belong to this model. With `in_place` they are written
    into the file, with the new id, for other processes that map it.
    """
    prefix = os.pread(descriptor, _PREFIX.size, 0)
    if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
        raise ModelError("is not a spamd model")
    _, format_version, checksum, feature_version = _PREFIX.unpack(prefix)
    if format_version != FORMAT_VERSION:
        raise ModelError(f"has format {format_version}, and this spamd reads {FORMAT_VERSION}")
    size = os.fstat(descriptor).st_size
    if size != FILE_BYTES:
        raise ModelError(f"is damaged: it has {size:,} bytes in place of {FILE_BYTES:,}")
    fitted_id, unpacked = checksum[:6].hex(), unpack_corrections(corrections)
    own = unpacked if unpacked and unpacked[0].fitted_id == fitted_id else None
    access = mmap.ACCESS_WRITE if in_place else mmap.ACCESS_COPY
    mapped = mmap.mmap(descriptor, FILE_BYTES, access=access if own else mmap.ACCESS_READ)
    if verify and xxh3_128(memoryview(mapped)[_CHECKED_FROM:]).digest() != checksum:
        raise ModelError("is damaged: its checksum does not match")
    if feature_version not in READABLE_FEATURE_VERSIONS:
        raise ModelError(
            f"has feature version {feature_version}, and this spamd computes {FEATURE_VERSION}"
        )
    try:
        summary = msgspec.json.decode(mapped[_PREFIX.size : _HEADER_BYTES], type=Summary)
    except msgspec.DecodeError as error:
        raise ModelError(f"has a header that this spamd cannot read: {error}") from None
    columns = [
        np.frombuffer(mapped, dtype, SLOTS, _HEADER_BYTES + 4 * SLOTS * n)
        for n, dtype in enumerate(_COLUMNS)
    ]
    if not own:
        return Model(summary, Table(*columns), fitted_id, fitted_id)
    changes, checksum = own
    columns[0][changes.slots] += changes.changes
    mapped[: _PREFIX.size] = _PREFIX.pack(_MAGIC, format_version, checksum, feature_version)
    return Model(summary, Table(*columns), checksum[:6].hex(), fitted_id, changes.lessons)
