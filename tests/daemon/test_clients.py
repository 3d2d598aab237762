"""Who may connect, and what the proxy may relay to."""

import socket

import pytest

from spamd.config.load import ConfigError
from spamd.config.settings import Listen, Proxy
from spamd.daemon.proxy.loops import check_next_hop
from spamd.protocols.milter.client import OFFER
from tests.site import HAM


def first_bytes(port, source, request=b""):
    with socket.create_connection(("127.0.0.1", port), 30, (source, 0)) as connection:
        try:
            connection.sendall(request)
            return connection.recv(1000)
        except ConnectionResetError:
            return b""


def test_every_listener_lets_in_only_its_named_clients(site, next_hop):
    site.listen("milter", "proxy", "spamc", next_hop=next_hop.address)
    site.serve()
    assert first_bytes(site.proxy_port, "127.0.0.9").startswith(b"220 ")
    named = {"clients": ["127.0.0.2/31"]}
    site.configure(milter=named, spamc=named, proxy=site.settings["proxy"] | named)
    site.reload()
    assert first_bytes(site.port, "127.0.0.3", OFFER)
    assert first_bytes(site.proxy_port, "127.0.0.3").startswith(b"220 ")
    assert b"PONG" in first_bytes(site.spamc_port, "127.0.0.3", b"PING SPAMC/1.4\r\n")
    assert not first_bytes(site.port, "127.0.0.1", OFFER)
    assert first_bytes(site.proxy_port, "127.0.0.1").startswith(b"421 ")
    assert first_bytes(site.spamc_port, "127.0.0.1").startswith(b"SPAMD/1.0 77 ")
    for name in ("milter", "proxy", "spamc"):
        site.await_log(f"not in {name}.clients")


def test_proxy_and_spamc_on_unix_sockets(site, next_hop):
    places = {name: site.folder / name for name in ("proxy", "spamc")}
    listen = {name: f"unix:{path}" for name, path in places.items()}
    site.configure(listen=listen, proxy={"next_hop": next_hop.address})
    site.serve()
    with socket.socket(socket.AF_UNIX) as proxy, socket.socket(socket.AF_UNIX) as spamc:
        proxy.connect(str(places["proxy"]))
        proxy.sendall(b"HELO a\r\nMAIL FROM:<>\r\nRCPT TO:<b>\r\nDATA\r\n.\r\nQUIT\r\n")
        assert b"250 2.0.0 Queued as NEXT\r\n221" in proxy.makefile("rb").read()
        spamc.connect(str(places["spamc"]))
        spamc.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%s" % (len(HAM), HAM))
        assert b"Spam: False" in spamc.makefile("rb").read()


@pytest.mark.parametrize(
    ("listen", "next_hop", "is_ours"),
    [
        (Listen(proxy="127.0.0.1:10025"), "127.0.0.1:10026", False),
        (Listen(proxy="127.0.0.1:10025"), "127.0.0.2:10025", False),
        (Listen(proxy="127.0.0.1:10025"), "localhost:10025", True),
        (Listen(proxy="127.0.0.1:10025"), "0.0.0.0:10025", True),
        (Listen(proxy="0.0.0.0:10025"), "127.0.0.2:10025", True),
        (Listen(proxy="0.0.0.0:10025"), "192.0.2.1:10025", False),
        (Listen(proxy="unix:/run/a", spamc="127.0.0.1:783"), "127.0.0.1:783", True),
        (Listen(proxy="unix:/run/a"), "unix:/run/../run/a", True),
        (Listen(proxy="unix:/run/a"), "unix:/run/b", False),
        (Listen(milter="127.0.0.1:10026"), "127.0.0.1:10026", False),
    ],
)
def test_which_next_hop_is_our_own(listen, next_hop, is_ours):
    try:
        check_next_hop(Proxy(next_hop), listen, None)
    except ConfigError:
        assert is_ours
    else:
        assert not is_ours


def test_our_own_listener_is_refused_as_next_hop_at_the_start_and_on_reload(site, next_hop):
    site.listen("proxy", next_hop=f"localhost:{site.proxy_port}")
    assert "is our own listen.proxy" in site.run("serve", status=2).stderr
    site.listen("proxy", next_hop=next_hop.address)
    site.serve()
    site.listen("proxy", next_hop=f"localhost:{site.proxy_port}")
    site.reload()
    assert "keeping the old one" in site.log()
    with site.smtp() as client:
        client.sendmail("", "to@example.org", HAM)
    assert len(next_hop.messages) == 1
