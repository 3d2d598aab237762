import asyncio
import socket
from contextlib import suppress

from spamd.config.settings import Listen, Settings
from spamd.daemon.listeners import listening
from spamd.daemon.milter_session import MilterSession
from spamd.daemon.occupancy import Occupancy
from spamd.daemon.scorer import Scorer
from spamd.filtering.filter import Filter
from spamd.protocols.milter import wire
from spamd.protocols.milter.client import OFFER


def test_tcp_delays_neither_replies_nor_the_ack_of_an_unanswered_packet():
    async def options(client, accepted):
        scorer = Scorer(Filter(Settings(), None))
        transport, session = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: MilterSession(scorer, Occupancy(), client.getsockname()), accepted
        )
        for data in (OFFER, wire.packet(wire.HELO, b"a\0")):
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)  # as Linux does
            session.last_heard = 0
            client.sendall(data)
            while not session.last_heard:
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


def test_messages_that_are_sent_ahead_are_answered_one_a_turn():
    async def verdicts_by_turn(client, accepted):
        scorer = Scorer(Filter(Settings(), None))
        transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: MilterSession(scorer, Occupancy(), None), accepted
        )
        client.sendall(OFFER + wire.packet(wire.END_OF_MESSAGE) * 3)
        turns = []
        for _ in range(20):
            await asyncio.sleep(0)
            with suppress(BlockingIOError):
                turns.append(client.recv(1000, socket.MSG_DONTWAIT).count(b"X-Spam-Verdict"))
        transport.close()
        return turns

    client, accepted = socket.socketpair()
    with client:
        assert asyncio.run(verdicts_by_turn(client, accepted)) == [1, 1, 1]
