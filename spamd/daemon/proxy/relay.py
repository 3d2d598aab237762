"""Pass one client's transactions to the next hop, live. Nothing is queued."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager

from spamd.config.settings import Proxy
from spamd.daemon.proxy.next_hop import NextHop, NextHopError, expect
from spamd.daemon.proxy.upload import Upload
from spamd.protocols.smtp import xforward
from spamd.protocols.smtp.data import DataWriter
from spamd.protocols.smtp.replies import Reply

_PASSED_THROUGH = (b"8BITMIME", b"DSN", b"SIZE", b"SMTPUTF8")
"""Extensions that we have only if the next hop has. Their parameters go to it as they come."""
_UNKNOWN_PARAMETER = (501, 555)
_BLOCK_BYTES = 256 << 10


class Relay:
    """A method that raises NextHopError, or is cancelled, has ended the transaction."""

    def __init__(self, hostname: str) -> None:
        self._hostname = hostname
        self._settings = Proxy()
        self._hop: NextHop | None = None
        self._offered: set[bytes] = set()
        self._attributes: xforward.Attributes = {}
        self._accepted: list[bytes] = []  # MAIL and RCPT commands
        self._in_transaction = False

    async def extensions(self, settings: Proxy) -> list[bytes]:
        """The lines for a reply to EHLO. If the next hop is down, MAIL will say so."""
        self._settings = settings
        try:
            async with self._exchange():
                theirs = (await self._connected()).extensions
        except NextHopError:
            theirs = {name: [] for name in _PASSED_THROUGH}
        self._offered = theirs.keys() & _PASSED_THROUGH
        return [b" ".join((name, *theirs[name])) for name in sorted(self._offered)]

    async def mail(self, command: bytes, attributes: xforward.Attributes, settings: Proxy) -> Reply:
        self._settings, self._attributes = settings, attributes
        async with self._exchange():
            hop = await self._connected()
            self._in_transaction = True
            await self._repeat(hop)
            reply = await self._offer(hop, command)
        if not reply.is_success:
            self.reset()
        return reply

    async def recipient(self, command: bytes) -> Reply:
        async with self._exchange():
            return await self._offer(await self._connected(), command)

    async def message(self, start: Iterable[bytes | memoryview], upload: Upload) -> Reply:
        """Pass on `start`, and then what the client has still to send."""
        async with self._exchange() as deadline:
            hop = await self._connected()
            reply = await hop.ask(b"DATA")
            if reply.code == 354:
                writer = DataWriter()
                for block in _blocks(start):
                    await hop.send(writer.write(block))
                while not upload.has_ended:
                    deadline.reschedule(None)  # a slow client is not the next hop's fault
                    block = await upload.next_block()
                    deadline.reschedule(asyncio.get_running_loop().time() + self._settings.timeout)
                    await hop.send(writer.write(block))
                reply = _final(await hop.conclude(writer.end()))
                self._in_transaction = False
            elif reply.code < 400:
                raise NextHopError(f"it has answered DATA with {reply.code}")
        self.reset()
        return reply

    def reset(self) -> None:
        if self._in_transaction:
            self.close()
        self._accepted, self._attributes, self._in_transaction = [], {}, False

    def close(self) -> None:
        if self._hop:
            self._hop.quit()
        self._hop = None

    @asynccontextmanager
    async def _exchange(self) -> AsyncIterator[asyncio.Timeout]:
        seconds = self._settings.timeout
        try:
            async with asyncio.timeout(seconds) as deadline:
                yield deadline
        except BaseException as error:
            if self._hop:
                self._hop.abort()
            self.reset()
            if isinstance(error, TimeoutError):
                raise NextHopError(f"no answer in the limit of {seconds:g} seconds") from None
            raise

    async def _connected(self) -> NextHop:
        """A next hop gives up on us while a slow client uploads. It then gets the envelope anew."""
        if self._hop and self._hop.is_open and self._hop.address == self._settings.next_hop:
            return self._hop
        self.close()
        self._hop = hop = NextHop(self._settings.next_hop)
        await hop.open(self._hostname)
        if self._in_transaction:
            await self._repeat(hop)
        return hop

    async def _repeat(self, hop: NextHop) -> None:
        for command in xforward.commands(self._attributes, hop.extensions.get(b"XFORWARD", ())):
            expect(await hop.ask(command), "XFORWARD")
        for command in self._accepted:
            expect(await hop.ask(command), "an address that it had accepted")

    async def _offer(self, hop: NextHop, command: bytes) -> Reply:
        reply = _final(await hop.ask(command))
        if reply.is_success:
            self._accepted.append(command)
        elif reply.code in _UNKNOWN_PARAMETER and not self._offered <= hop.extensions.keys():
            raise NextHopError("it lacks an extension that we offered before we could ask it")
        return reply


def _final(reply: Reply) -> Reply:
    if 300 <= reply.code < 400:
        raise NextHopError(f"it has answered {reply.code} out of turn")
    return reply


def _blocks(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes | memoryview]:
    for piece in pieces:
        for at in range(0, len(piece), _BLOCK_BYTES):
            yield piece[at : at + _BLOCK_BYTES]
