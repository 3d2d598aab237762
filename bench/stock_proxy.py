"""aiosmtpd's own Proxy handler, which scores nothing. Arguments: its port and the next hop's."""

import asyncio
import sys

import uvloop
from aiosmtpd.handlers import Proxy
from aiosmtpd.smtp import SMTP


async def serve(port: int, next_hop: int) -> None:
    handler = Proxy("127.0.0.1", next_hop)
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(handler, hostname="mx.example.org"), "127.0.0.1", port
    )
    await server.serve_forever()


uvloop.run(serve(*map(int, sys.argv[1:])))
