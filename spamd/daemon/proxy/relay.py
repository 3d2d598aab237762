"""Pass one client's transactions to the next hop, live. Nothing is queued."""

import asyncio
from collections.abc import Iterable, Iterator

from spamd.config.settings import Proxy
from spamd.daemon.proxy.next_hop import NextHop, NextHopError, Route, expect
from spamd.daemon.proxy.spares import Spares
from spamd.daemon.proxy.upload import Upload
from spamd.protocols.smtp import xforward
from spamd.protocols.smtp.data import DataWriter
from spamd.protocols.smtp.replies import Reply

_PASSED_THROUGH = (b"8BITMIME", b"DSN", b"SIZE", b"SMTPUTF8")
"""Extensions that we have only if the next hop has. Their parameters go to it as they come."""
_BAD_ARGUMENT = 501
_UNKNOWN_PARAMETER = (_BAD_ARGUMENT, 555)
_BLOCK_BYTES = 256 << 10


class Relay:
    """A method that raises NextHopError, or is cancelled, has ended the transaction."""

    def __init__(self, spares: Spares) -> None:
        self.helo = ""
        """Our name towards the next hop."""
        self._spares = spares
        self._clock = asyncio.get_running_loop().time
        self._due = 0.0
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
            with self:
                theirs = (await self._connected()).extensions
        except NextHopError:
            theirs = {name: [] for name in _PASSED_THROUGH}
        self._offered = theirs.keys() & _PASSED_THROUGH
        return [b" ".join((name, *theirs[name])) for name in sorted(self._offered)]

    async def mail(self, command: bytes, attributes: xforward.Attributes, settings: Proxy) -> Reply:
        self._settings, self._attributes = settings, attributes
        with self:
            hop = await self._connected()
            self._in_transaction = True
            try:
                await self._repeat(hop)
                reply = await self._offer(hop, command)
            except NextHopError:
                if not hop.messages or self._clock() >= self._due:
                    raise
                hop.abort()  # it may take only so many messages on one connection
                reply = await self._offer(await self._connected(), command)
        if not reply.is_success:
            self.reset()
        return reply

    async def recipient(self, command: bytes) -> Reply:
        with self:
            return await self._offer(await self._connected(), command)

    async def message(self, start: Iterable[bytes | memoryview], upload: Upload) -> Reply:
        """Pass on `start`, and then what the client has still to send."""
        with self:
            hop = await self._connected()
            reply = await hop.ask(b"DATA")
            if reply.code == 354:
                reply = _final(await hop.conclude(await self._all_but_end(hop, start, upload)))
                hop.messages += 1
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
        if self._hop and self._in_transaction:
            self._hop.quit()
        elif self._hop:
            self._spares.keep(self._hop)
        self._hop = None

    def __enter__(self) -> None:
        """Begin one exchange, which has `proxy.timeout` for all its steps."""
        self._due = self._clock() + self._settings.timeout

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._hop:
            (self._hop.abort if failure else self._hop.deadline.lift)()
        if failure:
            self.reset()

    async def _connected(self) -> NextHop:
        """A next hop gives up on us while a slow client uploads. It then gets the envelope anew."""
        hop, route = self._hop, Route(self._settings.next_hop, self.helo)
        if not (hop and hop.serves(route)):
            self.close()
            hop = None if self._in_transaction else self._spares.take(route)
        if hop:
            self._hop = hop
            hop.deadline.set(self._due)
            return hop
        self._hop = hop = NextHop(route)
        await hop.open(self._due)
        if self._in_transaction:
            await self._repeat(hop)
        return hop

    async def _all_but_end(
        self, hop: NextHop, start: Iterable[bytes | memoryview], upload: Upload
    ) -> bytes:
        """Returns the last block with the final dot. For most mail, that is the only one."""
        writer, unsent = DataWriter(), b""
        for block in _blocks(start):
            unsent += writer.write(block)
            if len(unsent) >= _BLOCK_BYTES:
                await hop.send(unsent)
                unsent = b""
        while not upload.has_ended:
            await hop.send(unsent)
            hop.deadline.lift()  # a slow client is not the next hop's fault
            unsent = writer.write(await upload.next_block())
            hop.deadline.set(self._clock() + self._settings.timeout)
        return unsent + writer.end()

    async def _repeat(self, hop: NextHop) -> None:
        for command in xforward.commands(self._attributes, hop.extensions.get(b"XFORWARD", ())):
            # A value that the next hop finds odd must not hold the mail up for ever.
            if (reply := await hop.ask(command)).code != _BAD_ARGUMENT:
                expect(reply, "XFORWARD")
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
