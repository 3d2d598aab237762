"""Undo the compression that Dovecot may apply to any file, with no sign in its name."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import lz4.block
import zstandard

from spamd.mail.packing import MAX_RATIO, is_bomb

_CHUNK_BYTES = 1 << 20  # also the largest LZ4 chunk that Dovecot reads
_LZ4_HEADER_BYTES = 19

_Chunks = Callable[[IO[bytes]], Iterator[bytes]]


class UnpackError(Exception):
    """The message says why the file cannot be unpacked."""


def _through(open_stream: Callable[..., Any]) -> _Chunks:
    def chunks(packed: IO[bytes]) -> Iterator[bytes]:
        with open_stream(packed) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk

    return chunks


def _dovecot_lz4(packed: IO[bytes]) -> Iterator[bytes]:
    """Not an LZ4 frame: a header that ends in the chunk size, then blocks after their lengths."""
    size = min(int.from_bytes(packed.read(_LZ4_HEADER_BYTES)[-4:]), _CHUNK_BYTES)
    while length := int.from_bytes(packed.read(4)):
        yield lz4.block.decompress(packed.read(min(length, 2 * size)), uncompressed_size=size)


_FORMATS: dict[bytes, _Chunks] = {
    b"\x1f\x8b": _through(gzip.open),
    # With the mark of the first block, since a header name may begin with BZh.
    **{b"BZh%d1AY&SY" % level: _through(bz2.open) for level in range(1, 10)},
    b"\xfd7zXZ": _through(lzma.open),
    b"\x28\xb5\x2f\xfd": _through(zstandard.open),
    b"Dovecot-LZ4": _dovecot_lz4,
}
MAGICS = tuple(_FORMATS)
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError, lz4.block.LZ4BlockError)


def unpack(packed: IO[bytes], head: bytes, size: int | None) -> Iterator[bytes]:
    """The content of a file whose `head` begins with one of the `MAGICS`.

    Without its `size`, it is judged by what has been read so far, and a bomb is known sooner.
    """
    chunks = next(each for magic, each in _FORMATS.items() if head.startswith(magic))
    unpacked = 0
    try:
        for chunk in chunks(packed):
            unpacked += len(chunk)
            if is_bomb(size or packed.tell(), unpacked):
                raise UnpackError(f"it unpacks to over {MAX_RATIO} times its size")
            yield chunk
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # gzip and bz2 give none for bad data
            raise
        raise UnpackError("compressed, and damaged") from None
