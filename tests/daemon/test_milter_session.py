import asyncio
import socket

from spamd.config.settings import Listen, Settings
from spamd.daemon.listeners import listening
from spamd.daemon.milter_session import MilterSession
from spamd.daemon.occupancy import Occupancy
from spamd.daemon.scoring_queue import ScoringQueue
from spamd.filtering.filter import Filter
from spamd.protocols.milter import wire
from spamd.protocols.milter.client import OFFER


def test_tcp_delays_neither_replies_nor_the_ack_of_an_unanswered_packet():
    async def options(client, accepted):
        queue = ScoringQueue(Filter(Settings(), None))
        transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: MilterSession(queue, Occupancy(), client.getsockname()), accepted
        )
        for data in (OFFER, wire.packet(wire.HELO, b"a\0")):
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)  # as Linux does
            queue.saw_traffic = False
            client.sendall(data)
            while not queue.saw_traffic:
                await asyncio.sleep(0)
        names = (socket.TCP_NODELAY, socket.TCP_QUICKACK)
        values = [accepted.getsockopt(socket.IPPROTO_TCP, name) for name in names]
        transport.close()
        return values

    with (
        listening(Settings(listen=Listen("127.0.0.1:0"))) as ((_, listener),),
        socket.create_connection(listener.getsockname()) as client,
    ):
        assert asyncio.run(options(client, listener.accept()[0])) == [1, 1]
