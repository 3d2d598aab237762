"""Readiness, the watchdog and socket activation, with systemd's own tool."""

import os
import shutil
import signal
import socket

import pytest

from bench.ports import free_port, is_listening
from spamd.protocols.milter.client import MilterClient
from tests.site import ENVELOPE, HAM, wait_for

ACTIVATE = shutil.which("systemd-socket-activate")
pytestmark = pytest.mark.skipif(not ACTIVATE, reason="systemd is not installed")


@pytest.fixture(params=["{}/notify", "@{}"])
def manager(request, folder):
    """The address of a notify socket, and a function that waits for a datagram."""
    address = request.param.format(folder)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address.replace("@", "\0"))
        listener.settimeout(30)

        def await_notice(start):
            while not (text := listener.recv(4096).decode()).startswith(start):
                assert text == "WATCHDOG=1"
            return text

        yield address, await_notice


def test_the_first_connection_starts_the_daemon_which_reports_each_state(site, manager):
    address, await_notice = manager
    path = site.folder / "milter"
    site.configure(listen={"milter": f"unix:{path}"})
    variables = [f"--setenv=NOTIFY_SOCKET={address}", "--setenv=WATCHDOG_USEC=200000"]
    site.start([ACTIVATE, f"--listen={path}", "--fdname=milter", *variables])
    site.await_log("Listening on")
    with site.connect() as early:
        ready = await_notice("READY=1")
        verdict = MilterClient(early).send(HAM, ENVELOPE).headers["X-Spam-Verdict"]
    assert ready == f"READY=1\nSTATUS=Scoring with model {verdict.removeprefix('ham; model=')}"
    for _ in range(3):
        await_notice("WATCHDOG=1")
    site.config.write_text("nonsense")
    site.daemon.send_signal(signal.SIGHUP)
    assert "\nMONOTONIC_USEC=" in await_notice("RELOADING=1")
    assert await_notice("READY=1") == ready
    site.daemon.terminate()
    await_notice("STOPPING=1")
    assert site.daemon.wait(30) == 0
    assert path.exists(), "the socket is systemd's"


def test_passed_sockets_are_known_by_address_or_name_and_the_rest_are_bound(site):
    site.listen("milter", "spamc")
    extra = free_port()
    listen = [f"--listen=127.0.0.1:{port}" for port in (site.port, extra)]
    site.start([ACTIVATE, *listen, "--fdname=any:milter"])
    wait_for(lambda: is_listening(site.port), site.log)
    site.await_log("ready:")
    assert site.send(HAM).headers
    assert b"PONG" in site.ask(b"PING SPAMC/1.5\r\n\r\n")
    with MilterClient(socket.create_connection(("127.0.0.1", extra), 30)) as milter:
        assert milter.send(HAM, ENVELOPE).headers
    assert f"also serving 127.0.0.1:{extra}" in site.log()


def test_a_passed_socket_that_nothing_names_is_a_clear_failure(new_site):
    stray = free_port()
    new_site.start([ACTIVATE, f"--listen=127.0.0.1:{stray}"])
    wait_for(lambda: is_listening(stray), new_site.log)
    assert new_site.daemon.wait(30) == 1
    assert f"systemd has passed 127.0.0.1:{stray}, which `listen` does not name" in new_site.log()


def test_sockets_that_were_meant_for_another_process_are_left_alone(site):
    site.serve(env=os.environ | {"LISTEN_PID": "1", "LISTEN_FDS": "1"})
    assert site.send(HAM).headers
