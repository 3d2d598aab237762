"""Gather a message in memory once, and not twice."""

import io

_SMALL_BYTES = 1 << 20
_MAPPED_BYTES = 33 << 20
"""glibc maps so large a block by itself: its pages count only once written, and growing it copies
nothing. A smaller one it may copy within the heap, and never give back."""


class MessageBuffer:
    def __init__(self) -> None:
        self.size = 0
        self._file = io.BytesIO()  # unlike a list or a bytearray, it gives its bytes uncopied

    def add(self, data: bytes) -> None:
        if self.size <= _SMALL_BYTES < self.size + len(data):
            data = self._file.getvalue() + data
            self._file, self.size = io.BytesIO(bytes(_MAPPED_BYTES)), 0
        self.size += self._file.write(data)

    def take(self) -> bytes:
        with self._file as file:
            file.truncate()
            return file.getvalue()
