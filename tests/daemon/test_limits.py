"""Crowds, large messages and a want of descriptors."""

import os
import resource
import smtplib
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from spamd.daemon.occupancy import allow_all_descriptors
from spamd.protocols.milter.client import OFFER, session_writes
from spamd.protocols.milter.wire import ProtocolError
from tests.site import ENVELOPE, HAM, on_the_wire, ours, wait_for

LARGE = HAM + b"A line in a large message.\n" * 120_000
CHECK = b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n"


def connect(stack, port):
    return stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))


def is_served(site):
    try:
        return bool(site.send(HAM).headers)
    except (OSError, ProtocolError):
        return False


def test_five_thousand_idle_and_trickling_connections_starve_nobody(site, next_hop):
    site.listen("milter", "proxy", "spamc", next_hop=next_hop.address)
    site.serve(prefix=["prlimit", "--nofile=1024:"])
    allow_all_descriptors()
    beginnings = {site.port: OFFER, site.proxy_port: b"EHLO trickle", site.spamc_port: CHECK % 9}
    with ExitStack() as stack:
        crowd = [
            (connect(stack, port), start) for port, start in beginnings.items() for _ in range(1667)
        ]
        for position in range(3):
            for connection, start in crowd[::2]:
                connection.sendall(start[position : position + 1])
            assert site.send(HAM).headers
            assert b"Spam: False" in site.ask(CHECK % len(HAM) + HAM)
            with site.smtp() as client:
                client.sendmail("a@example.net", "b@example.org", on_the_wire(HAM))
    assert "warning" not in site.log().split("verdict=ham")[-2]


def test_past_the_limit_of_connections_each_client_is_told_to_try_again(site, postfix):
    site.listen("milter", "proxy", "spamc", "metrics")
    site.configure(limits={"connections": 2})
    site.serve()
    postfix.start(site.port)
    with site.milter(), site.milter():
        with postfix.connect() as client, pytest.raises(smtplib.SMTPSenderRefused) as refusal:
            postfix.deliver(HAM, client)
        assert refusal.value.smtp_code == 451, "though the default action is to accept"
        with pytest.raises(smtplib.SMTPConnectError, match="421"):
            site.smtp()
        assert site.ask(CHECK % len(HAM) + HAM).startswith(b"SPAMD/1.0 75 ")
    assert site.metrics()['connections_refused_total{listener="milter"}'] == 1
    assert "ham;" in ours(postfix.deliver(HAM))[1]


def test_past_the_limit_of_memory_the_largest_message_is_deferred(site, next_hop):
    site.listen("milter", "proxy", "spamc", next_hop=next_hop.address)
    site.configure(limits={"memory_mib": 4})
    site.serve()
    assert site.send(LARGE * 3).headers, "one that is alone is not"
    medium = LARGE[:2_000_000]

    def crowd_out(count):
        wait_for(
            lambda: site.send(medium).headers and site.log().count("is the largest") == count,
            site.log,
        )

    with site.milter() as milter, ExitStack() as stack:
        first, last = session_writes(milter.flags, LARGE, ENVELOPE)
        milter.exchange(first)
        milter._socket.sendall(last[:-100])
        crowd_out(1)
        assert milter.exchange(last[-100:]).refusal.startswith("451 ")
        assert milter.send(HAM, ENVELOPE).headers

        spamc = connect(stack, site.spamc_port)
        spamc.sendall(CHECK % (len(LARGE) + 1) + LARGE)
        crowd_out(2)
        assert spamc.recv(100).startswith(b"SPAMD/1.0 75 ")

        client = stack.enter_context(site.smtp())
        client.mail("a@example.net")
        client.rcpt("b@example.org")
        client.docmd("DATA")
        client.send(on_the_wire(LARGE))
        crowd_out(3)
        assert client.getreply()[0] == 421


def test_a_low_limit_of_open_files_defers_mail_and_still_lets_a_reload_in(site):
    site.serve(prefix=["prlimit", "--nofile=300:300"])
    with ExitStack() as stack:
        for _ in range(400):
            connect(stack, site.port)
        site.await_log("the limit of 300 open files is near")
        workers = site.workers()
        site.reload()
        assert site.workers() == workers
    wait_for(lambda: is_served(site), site.log)


def test_a_worker_that_runs_out_of_descriptors_recovers(site):
    site.serve()
    site.send(HAM)
    (worker,) = site.workers()
    room = len(os.listdir(f"/proc/{worker}/fd")) + 5
    resource.prlimit(worker, resource.RLIMIT_NOFILE, (room, room))
    with ExitStack() as stack:
        for _ in range(50):
            connect(stack, site.port)
        assert not is_served(site)
    wait_for(lambda: is_served(site), site.log)


def test_no_large_message_passes_unscored_for_want_of_memory(site):
    site.configure(limits={"memory_mib": 5})
    site.serve()
    with ThreadPoolExecutor(8) as threads:
        outcomes = list(threads.map(site.send, [LARGE] * 40))
    assert {bool(each.headers) or each.refusal[:3] for each in outcomes} <= {True, "451"}
    assert any(each.headers for each in outcomes)
