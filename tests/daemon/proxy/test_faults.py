"""Whatever goes wrong, the client gets a 4xx, and 250 only after the next hop's."""

import asyncio
import smtplib
import time
from pathlib import Path

import pytest

from bench.ports import free_port, is_listening
from spamd.config.settings import Proxy, Settings
from spamd.daemon.occupancy import Occupancy
from spamd.daemon.proxy import session
from spamd.daemon.proxy.upload import Upload
from spamd.daemon.scorer import Scorer
from spamd.filtering.filter import Filter
from tests.daemon.proxy.test_relaying import BEGINNING, RECIPIENT, SENDER, codes, send_as_it_is
from tests.next_hop import HANG_UP, SILENCE
from tests.site import HAM, on_the_wire, wait_for

DATA = on_the_wire(HAM) + b".\r\n"
AT_MAIL, AT_RCPT, AT_END = [451, 451, 451], [250, 451, 451], [250, 250, 354, 451]
FAULTS = [
    (b"greeting", b"554 No service", AT_MAIL, "refused the connection"),
    (b"greeting", b"* OK IMAP", AT_MAIL, "not SMTP"),
    (b"greeting", b"220 mx ESMTP spamd proxy", AT_MAIL, "would loop"),
    (b"greeting", SILENCE, AT_MAIL, "no answer within proxy.timeout"),
    (b"EHLO", b"500 Unknown command", AT_MAIL, "not LMTP"),
    (b"XFORWARD", b"550 Not authorized", AT_MAIL, "refused XFORWARD"),
    (b"XFORWARD", b"501 Bad address", [250, 250, 354, 250], ""),
    (b"MAIL", HANG_UP, AT_MAIL, "closed the connection"),
    (b"MAIL", b"452 Disk full", [452, 451, 451], ""),
    (b"RCPT", b"421 Shutting down", AT_RCPT, "421 Shutting down"),
    (b"RCPT", b"354 Go on", AT_RCPT, "out of turn"),
    (b"RCPT", b"450 Busy", [250, 450, 451], ""),
    (b"DATA", b"250 Fine", AT_END, "answered DATA with 250"),
    (b"DATA", b"354 Go on\r\n250 Too early", AT_END, "250 Too early"),
    (b"DATA", b"554 Not now", [250, 250, 354, 554], ""),
    (b".", HANG_UP, AT_END, "closed the connection"),
    (b".", SILENCE, AT_END, "no answer"),
    (b".", b"552 Too big", [250, 250, 354, 552], ""),
]


def attempt(client):
    client.docmd("XFORWARD ADDR=192.0.2.1")
    client.send(BEGINNING)
    replies = codes(client, 3)
    if replies[-1] == 354:
        client.send(DATA)
        replies += codes(client, 1)
    client.rset()
    return replies


def test_each_fault_of_the_next_hop_is_temporary_and_the_session_recovers(proxy, next_hop):
    proxy.listen("proxy", next_hop=next_hop.address, timeout=0.5)
    proxy.serve()
    with proxy.smtp() as client:
        for stage, answer, expected, cause in FAULTS:
            client.mail(SENDER)  # what is abandoned ends the connection, so the next is new
            client.rset()
            next_hop.answers, logged = {stage: answer}, len(proxy.log())
            assert attempt(client) == expected, answer
            assert cause in proxy.log()[logged:]
            next_hop.answers = {}
            assert attempt(client) == [250, 250, 354, 250]


def test_a_connection_that_the_next_hop_has_tired_of_is_replaced(proxy, next_hop):
    proxy.serve()
    with proxy.smtp() as client:
        assert send_as_it_is(client, DATA) == 250
        next_hop.once = {b"MAIL": b"421 Too many messages on this connection"}
        assert send_as_it_is(client, DATA) == 250
    assert len(next_hop.received(b"EHLO")) == 2


def test_a_next_hop_that_was_down_at_ehlo_bounces_nothing_for_what_we_offered(proxy, next_hop):
    proxy.listen("proxy", next_hop=f"127.0.0.1:{free_port()}")
    proxy.serve()
    with proxy.smtp() as client:
        assert client.has_extn("dsn")
        assert attempt(client) == AT_MAIL
        assert "cannot connect: Connection refused; answering 451" in proxy.log()
        next_hop.extensions, next_hop.answers = [], {b"RCPT": b"555 Unknown parameter"}
        proxy.listen("proxy", next_hop=next_hop.address)
        proxy.reload()
        assert attempt(client) == AT_RCPT
        client.ehlo()
        assert attempt(client) == [250, 555, 554]


@pytest.mark.parametrize(("again", "code"), [(b"250 Fine", 250), (b"550 Gone by now", 451)])
def test_a_slow_upload_outlasts_every_timer(proxy, next_hop, again, code):
    proxy.listen("proxy", next_hop=next_hop.address, timeout=0.5, idle_timeout=1)
    proxy.serve()
    with proxy.smtp() as client:
        client.send(BEGINNING)
        assert codes(client, 3) == [250, 250, 354]
        next_hop.hang_up()
        next_hop.answers[b"RCPT"] = again
        for byte in DATA[:11]:
            client.send(bytes([byte]))
            time.sleep(0.2)
        client.send(DATA[11:])
        assert codes(client, 1) == [code]
    assert next_hop.received(b"MAIL", b"RCPT") == BEGINNING.splitlines()[:2] * 2
    assert len(next_hop.messages) == (code == 250)


def test_a_client_that_goes_or_falls_silent_leaves_no_message_and_no_connection(proxy, next_hop):
    proxy.listen("proxy", next_hop=next_hop.address, idle_timeout=1)
    proxy.configure(scan={"limit_mib": 1})
    proxy.serve()
    going, silent = proxy.smtp(), proxy.smtp()
    for client in (going, silent):
        client.send(BEGINNING)
        codes(client, 3)
        client.send(on_the_wire(HAM) * 12_000)
    wait_for(lambda: len(next_hop.received(b"DATA")) == 2, lambda: "both to be on their way")
    going.close()
    assert codes(silent, 1) == [421]
    silent.close()
    wait_for(lambda: not next_hop.connections, lambda: "the next hop to be closed")
    assert not next_hop.messages
    assert "Traceback" not in proxy.log()


def test_a_health_check_leaves_no_socket_open(proxy):
    proxy.serve()
    proxy.smtp().quit()
    (worker,) = proxy.workers()
    descriptors = Path(f"/proc/{worker}/fd")
    before = len(list(descriptors.iterdir()))
    assert all(is_listening(proxy.proxy_port) for _ in range(200))
    proxy.smtp().quit()
    wait_for(lambda: len(list(descriptors.iterdir())) <= before, lambda: "the sockets to close")


def test_only_mail_that_the_next_hop_takes_is_collected(proxy, next_hop):
    proxy.configure(training={"collect": True, "reports": ["reports"]})
    proxy.serve()
    with proxy.smtp() as client:
        next_hop.once = {b".": b"554 Too many hops"}
        assert send_as_it_is(client, b"X-Refused: 1\r\n" + DATA) == 554
        assert send_as_it_is(client, DATA) == 250
    proxy.daemon.terminate()
    proxy.daemon.wait(30)
    (spooled,) = proxy.state.glob("daemon/spool/*")
    assert spooled.read_bytes() == b"Delivered-To: b@example.org\n" + HAM


def test_sigterm_finishes_the_message_in_flight(proxy, next_hop):
    proxy.serve()
    with proxy.smtp() as idle, proxy.smtp() as client:
        client.mail(SENDER)
        proxy.daemon.terminate()
        assert codes(idle, 1) == [421]
        client.rcpt(RECIPIENT)
        assert client.data(on_the_wire(HAM))[0] == 250
        assert codes(client, 1) == [421]
    assert proxy.daemon.wait(30) == 0
    assert len(next_hop.messages) == 1


def converse(next_hop, dialogue):
    """With a session in this process, so that its code can be broken."""

    async def run():
        scorer = Scorer(Filter(Settings(proxy=Proxy(next_hop.address)), None))
        server = await asyncio.get_running_loop().create_server(
            lambda: session.ProxySession(scorer, Occupancy(), None), "127.0.0.1", 0
        )
        async with server:
            await asyncio.to_thread(talk, server.sockets[0].getsockname())

    def talk(address):
        with smtplib.SMTP(*address, "mx.example.org", 30) as client:
            client.ehlo()
            dialogue(client)

    asyncio.run(run())


def fail(*_):
    raise ValueError("text of the mail")


def test_our_own_error_is_a_451_that_quotes_nothing_and_resets(next_hop, monkeypatch, caplog):
    def dialogue(client):
        with monkeypatch.context() as patch:
            patch.setattr(session, "marked", fail)
            with pytest.raises(smtplib.SMTPDataError, match=r"451.*try again later"):
                client.sendmail(SENDER, "first@example.org", HAM)
        assert send_as_it_is(client, DATA) == 250

    converse(next_hop, dialogue)
    assert len(next_hop.messages) == 1
    assert "ValueError at" in caplog.text
    assert "text of the mail" not in caplog.text


def test_our_own_error_in_mid_data_never_turns_content_into_commands(next_hop, monkeypatch):
    def dialogue(client):
        client.send(BEGINNING + BEGINNING + DATA)
        with pytest.raises(smtplib.SMTPServerDisconnected):
            codes(client, 5)

    monkeypatch.setattr(Upload, "next_block", fail)
    converse(next_hop, dialogue)
    assert len(next_hop.received(b"MAIL")) == 1
