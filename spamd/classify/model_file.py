"""The model on disk. docs/formats.md describes the layout."""

import mmap
import os
import struct
from contextlib import suppress
from typing import IO

import msgspec
from xxhash import xxh3_128, xxh3_128_digest

from spamd.classify.corrections_file import unpack_corrections
from spamd.classify.model import Model, Summary
from spamd.classify.recipe import FEATURE_VERSION, READABLE_FEATURE_VERSIONS
from spamd.classify.table import SLOTS, Table

FORMAT_VERSION = 2
_MAGIC = b"spamd-model\n"
_PREFIX = struct.Struct("<12sI16sI")  # magic, format version, checksum, feature version
_CHECKED_FROM = _PREFIX.size - 4
_SUMMARY_AT = {1: _PREFIX.size, 2: _PREFIX.size + 16}
"""By format. In the second, the counts have a checksum of their own, which comes first."""
_HEADER_BYTES = 64 << 10
_COLUMN_BYTES = 4 * SLOTS
_COUNTS_AT = _HEADER_BYTES + _COLUMN_BYTES
FILE_BYTES = _COUNTS_AT + 2 * _COLUMN_BYTES


class ModelError(Exception):
    """The model cannot be used; the message says why."""


def write_model(model: Model, file: IO[bytes]) -> None:
    import numpy as np  # noqa: PLC0415 - scoring has no need of it

    table = model.table
    if not np.isfinite(table.weights).all():
        raise ModelError("the fit gave weights that are not finite")
    of_counts = xxh3_128(table.spam)
    of_counts.update(table.ham)
    header = of_counts.digest() + msgspec.json.encode(model.summary)
    header = header.ljust(_HEADER_BYTES - _PREFIX.size)
    checksum = xxh3_128(struct.pack("<I", FEATURE_VERSION) + header)
    checksum.update(table.weights)
    file.write(_PREFIX.pack(_MAGIC, FORMAT_VERSION, checksum.digest(), FEATURE_VERSION))
    file.writelines((header, table.weights, table.spam, table.ham))
    file.flush()


def bytes_for_scoring(descriptor: int) -> int:
    """How much of the file's beginning scoring needs. `weighted` does without the counts."""
    header = os.pread(descriptor, _HEADER_BYTES, 0)
    with suppress(ModelError):
        if _prefix(header)[0] > 1 and _summary(header).recipe.classifier == "weighted":
            return _COUNTS_AT
    return FILE_BYTES


def map_model(
    descriptor: int,
    *,
    for_scoring: bool = False,
    verify: bool = True,
    corrections: bytes = b"",
    in_place: bool = False,
) -> Model:
    """Map an open model file. Skip `verify` only for a file that another process has verified.

    With `for_scoring`, the file may end where `bytes_for_scoring` says. Corrections count if they
    are sound and belong to this model. With `in_place` they are written into the file, with the
    new id, for other processes that map it.
    """
    format_version, checksum, feature_version = _prefix(os.pread(descriptor, _PREFIX.size, 0))
    needed = bytes_for_scoring(descriptor) if for_scoring else FILE_BYTES
    size = os.fstat(descriptor).st_size
    if size not in (needed, FILE_BYTES):
        raise ModelError(f"is damaged: it has {size:,} bytes in place of {FILE_BYTES:,}")
    fitted_id, unpacked = checksum[:6].hex(), unpack_corrections(corrections)
    own = unpacked if unpacked and unpacked[0].fitted_id == fitted_id else None
    access = mmap.ACCESS_WRITE if in_place else mmap.ACCESS_COPY
    mapped = memoryview(mmap.mmap(descriptor, needed, access=access if own else mmap.ACCESS_READ))
    if verify and not _is_sound(mapped, format_version, checksum):
        raise ModelError("is damaged: its checksum does not match")
    if feature_version not in READABLE_FEATURE_VERSIONS:
        raise ModelError(
            f"has feature version {feature_version}, and this spamd computes {FEATURE_VERSION}"
        )
    summary = _summary(bytes(mapped[:_HEADER_BYTES]))
    counts = mapped[_COUNTS_AT:].cast("I")
    table = Table(mapped[_HEADER_BYTES:_COUNTS_AT].cast("f"), counts[:SLOTS], counts[SLOTS:])
    if not own:
        return Model(summary, table, fitted_id, fitted_id)
    changes, checksum = own
    changes.apply(table.weights)
    mapped[: _PREFIX.size] = _PREFIX.pack(_MAGIC, format_version, checksum, feature_version)
    return Model(summary, table, checksum[:6].hex(), fitted_id, changes.lessons)


def _prefix(header: bytes) -> tuple[int, bytes, int]:
    """The format version, the checksum and the feature version."""
    if len(header) < _PREFIX.size or not header.startswith(_MAGIC):
        raise ModelError("is not a spamd model")
    _, format_version, checksum, feature_version = _PREFIX.unpack_from(header)
    if format_version not in _SUMMARY_AT:
        raise ModelError(f"has format {format_version}, and this spamd reads {FORMAT_VERSION}")
    return format_version, checksum, feature_version


def _summary(header: bytes) -> Summary:
    try:
        return msgspec.json.decode(header[_SUMMARY_AT[_prefix(header)[0]] :], type=Summary)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ModelError(f"has a header that this spamd cannot read: {error}") from None


def _is_sound(mapped: memoryview, format_version: int, checksum: bytes) -> bool:
    if format_version == 1:
        return xxh3_128_digest(mapped[_CHECKED_FROM:]) == checksum
    counts, of_counts = mapped[_COUNTS_AT:], mapped[_PREFIX.size : _SUMMARY_AT[2]]
    return xxh3_128_digest(mapped[_CHECKED_FROM:_COUNTS_AT]) == checksum and (
        not counts or xxh3_128_digest(counts) == of_counts
    )
