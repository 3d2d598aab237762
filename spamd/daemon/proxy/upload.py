"""The message that a client sends after DATA, read in blocks and in bounded memory."""

import asyncio
import sys

from spamd.protocols.buffer import MessageBuffer
from spamd.protocols.smtp.data import DataReader


class Upload:
    def __init__(self, stream: asyncio.StreamReader) -> None:
        self._stream = stream
        self._reader = DataReader()

    @property
    def has_ended(self) -> bool:
        return self._reader.rest is not None

    async def beginning(self, max_bytes: int) -> bytes:
        """All of it; or, where that is more, at least `max_bytes`."""
        kept = MessageBuffer()
        while not self.has_ended and kept.size < max_bytes:
            kept.add(await self.next_block())
        return kept.take()

    async def skip_rest(self) -> None:
        while not self.has_ended:
            await self.next_block()

    async def next_block(self) -> bytes:
        # Taking all that the stream holds lets us give back the commands that follow the end.
        data = await self._stream.read(sys.maxsize)
        if not data:
            raise ConnectionResetError
        block = self._reader.read(data)
        if self._reader.rest:
            self._stream.feed_data(self._reader.rest)
        return block
