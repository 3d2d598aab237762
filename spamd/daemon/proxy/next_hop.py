"""One SMTP connection to the next hop."""

import asyncio
import os
from typing import NamedTuple, cast

from spamd.config.addresses import host_and_port, unix_path
from spamd.daemon.proxy.deadline import Deadline
from spamd.protocols.smtp.replies import Reply, ReplyError, extensions_in, split_reply

IDENT = "ESMTP spamd proxy"
"""In our greeting, by which a proxy that is its own next hop knows itself."""
_TOO_SLOW = "no answer within proxy.timeout"


class NextHopError(Exception):
    """The next hop cannot take mail now; the message says why."""


class Route(NamedTuple):
    address: str
    helo: str


class NextHop(asyncio.Protocol):
    """Once a method has raised NextHopError or been cancelled, the connection is of no use."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self.extensions: dict[bytes, list[bytes]] = {}
        self.messages = 0
        """How many it has taken."""
        self.deadline = Deadline(lambda: self.abort(_TOO_SLOW))
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._fault = ""
        self._unread = b""
        # None, once set, stands for a fault.
        self._reply: asyncio.Future[Reply | None] = self._loop.create_future()
        self._writable = asyncio.Event()
        self._writable.set()

    @property
    def is_open(self) -> bool:
        return not self._fault

    def serves(self, route: Route) -> bool:
        return self.is_open and route == self._route

    async def open(self, due: float) -> None:
        address, helo = self._route
        self.deadline.set(due)
        try:
            async with asyncio.timeout_at(due):
                if path := unix_path(address):
                    await self._loop.create_unix_connection(lambda: self, path)
                else:
                    await self._loop.create_connection(lambda: self, *host_and_port(address))
        except TimeoutError:
            raise NextHopError(_TOO_SLOW) from None
        except OSError as error:
            is_system_error = error.errno is not None and error.errno > 0
            cause = os.strerror(error.errno or 0) if is_system_error else error.strerror or error
            raise NextHopError(f"cannot connect: {cause}") from None
        greeting = await self._next_reply()
        expect(greeting, "the connection")
        if greeting.last_line.endswith(IDENT):
            raise NextHopError("it is a spamd proxy, so mail would loop")
        reply = await self.ask(b"EHLO " + helo.encode())
        expect(reply, "EHLO (it must speak ESMTP, and not LMTP)")
        self.extensions = extensions_in(reply)

    async def ask(self, line: bytes) -> Reply:
        return await self.conclude(line + b"\r\n")

    async def send(self, data: bytes) -> None:
        """Data that gets no reply."""
        self._open_transport().write(data)
        await self._writable.wait()

    async def conclude(self, data: bytes) -> Reply:
        """Data that gets one."""
        self._open_transport().write(data)
        self._reply = self._loop.create_future()
        return await self._next_reply()

    def quit(self) -> None:
        """Only between commands: within a message, QUIT would be content."""
        if self._transport and self.is_open:
            self._fault = "closed"
            self._transport.write(b"QUIT\r\n")
            self._transport.close()

    def abort(self, cause: str = "closed") -> None:
        """A message that has not had its final dot is then not delivered."""
        self._fault = self._fault or cause
        self.deadline.cancel()
        self._writable.set()
        if not self._reply.done():
            self._reply.set_result(None)
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self.abort("it has closed the connection")

    def data_received(self, data: bytes) -> None:
        self._unread += data
        while self._unread and self.is_open:
            try:
                reply, self._unread = split_reply(self._unread)
            except ReplyError as error:
                self.abort(str(error))
                return
            if not reply:
                return
            # A reply that nothing waits for must never pass for that to the final dot.
            if reply.code == 421 or self._reply.done():
                self.abort(f'it has broken off with "{reply.last_line[:200]}"')
            else:
                self._reply.set_result(reply)

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def _open_transport(self) -> asyncio.Transport:
        if self._fault or not self._transport or self._transport.is_closing():
            raise NextHopError(self._fault or "it has closed the connection")
        return self._transport

    async def _next_reply(self) -> Reply:
        if not (reply := await self._reply):
            raise NextHopError(self._fault)
        return reply


def expect(reply: Reply, what: str) -> None:
    """For the commands that are ours. Their refusal must not bounce the client's mail."""
    if not reply.is_success:
        raise NextHopError(f'it has refused {what} with "{reply.last_line[:200]}"')
