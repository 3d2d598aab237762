"""Does each listener score a message? The probe has no recipient, so nothing is delivered."""

import re
import smtplib
import socket
from collections.abc import Callable, Iterator
from http.client import HTTPConnection, HTTPException

from spamd.config.addresses import host_and_port, is_allowed, unix_path
from spamd.config.settings import Listener
from spamd.filtering.submission import Envelope
from spamd.host.checks.finding import Finding, Installation
from spamd.host.units import DAEMON_UNIT, SOCKET_UNITS, is_service
from spamd.protocols.milter.client import MilterClient
from spamd.protocols.milter.wire import ProtocolError
from spamd.state.models import model_folder, usable_model

_PATIENCE_SECONDS = 10
_PROBE = (
    b"From: spamd check <check@spamd.invalid>\r\nSubject: A probe\r\n"
    b"Message-ID: <check@spamd.invalid>\r\n\r\nThis message is scored, and goes nowhere.\r\n"
)


class _ProbeError(Exception):
    """What is wrong, and its remedy."""


def check_listeners(installation: Installation) -> Iterator[Finding]:
    for name, address in installation.settings.listen.addresses().items():
        where = f"{name} on {address}"
        try:
            with connect(address) as connection:
                yield _probe(name, connection, installation, where)
        except _ProbeError as error:
            yield Finding("failed", f"{where} {error.args[0]}", error.args[1])
        except PermissionError:
            yield Finding("note", f"{where} is closed to this user", "run this as root")
        except (OSError, ProtocolError, HTTPException, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            yield Finding(
                "failed", f"cannot reach {where}: {cause}", _how_to_start(address, installation)
            )


def connect(address: str) -> socket.socket:
    if not (path := unix_path(address)):
        return socket.create_connection(host_and_port(address), _PATIENCE_SECONDS)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_PATIENCE_SECONDS)
    try:
        connection.connect(path)
    except OSError:
        connection.close()
        raise
    return connection


def _how_to_start(address: str, installation: Installation) -> str:
    if not is_service(installation.config_file):
        return "start `spamd serve` with this configuration, or restart it if `listen` has changed"
    if unit := SOCKET_UNITS.get(address):
        renew = f"systemctl enable {unit} && systemctl stop {unit}"
        return f"run: {renew} && systemctl restart {DAEMON_UNIT}"
    return f"run: systemctl restart {DAEMON_UNIT} || journalctl -n 20 -u {DAEMON_UNIT}"


def _probe(
    name: Listener, connection: socket.socket, installation: Installation, where: str
) -> Finding:
    own = connection.getsockname()
    if isinstance(own, tuple) and not is_allowed(own[0], installation.settings.of(name).clients):
        return Finding(
            "note", f"{where} is open, but not to a probe", f"add {own[0]} to {name}.clients"
        )
    answer = _PROBES[name](connection)
    if reason := re.search(r"reason=([\w-]+)", answer):
        remedy = "run `spamd status`, which says why" if reason[1] == "no-model" else "see its log"
        raise _ProbeError(f"passes mail unscored: {reason[1]}", remedy)
    published = usable_model(model_folder(installation.settings))
    if published and "model=" in answer and published.id not in answer:
        return Finding(
            "note", f"{where} does not have model {published.id}: {answer}", "restart the daemon"
        )
    return Finding("ok", f"{where} answers: {answer}")


def _milter(connection: socket.socket) -> str:
    with MilterClient(connection) as milter:
        outcome = milter.send(_PROBE, Envelope(queue_id="CHECK"))
    if not (answer := outcome.refusal or outcome.headers.get("X-Spam-Verdict")):
        raise _ProbeError("is another program", "stop that, or give `listen` another address")
    if "could not be checked" in answer:
        raise _ProbeError(f"answers: {answer}", "see its log")
    return answer


def _proxy(connection: socket.socket) -> str:
    client = smtplib.SMTP(local_hostname="localhost")
    client.sock = connection
    client.getreply()
    client.ehlo()
    code, text = client.mail("")
    if code != 250:
        remedy = "have the mail server take mail back on proxy.next_hop; the daemon's log says more"
        raise _ProbeError(f"cannot pass mail on: {code} {text.decode(errors='replace')}", remedy)
    client.rset()
    if client.docmd("XPROBE")[0] != 354:
        raise _ProbeError("is another program", "stop that, or give `listen` another address")
    client.send(_PROBE + b".\r\n")
    text = client.getreply()[1]
    client.quit()
    return text.decode(errors="replace").removeprefix("2.0.0 ")


def _spamc(connection: socket.socket) -> str:
    connection.sendall(b"REPORT SPAMC/1.5\r\nContent-length: %d\r\n\r\n%s" % (len(_PROBE), _PROBE))
    connection.shutdown(socket.SHUT_WR)
    with connection.makefile("rb") as replies:
        reply = replies.read(1 << 16).decode(errors="replace")
    if summary := re.search(r"(?m)^(?:probability|verdict)=.*", reply):
        return summary[0]
    remedy = "if that is SpamAssassin's daemon, stop it; else see the log"
    raise _ProbeError(f"gives no verdict of ours: {reply[:60].strip()}", remedy)


def _metrics(connection: socket.socket) -> str:
    client = HTTPConnection("localhost")
    client.sock = connection
    client.request("GET", "/health")
    with client.getresponse() as response:
        text = response.read(100).decode(errors="replace").strip()
        if response.status != 200:
            raise _ProbeError(f"answers /health with {response.status}: {text}", "see the log")
    return text


_PROBES: dict[Listener, Callable[[socket.socket], str]] = {
    "milter": _milter,
    "proxy": _proxy,
    "spamc": _spamc,
    "metrics": _metrics,
}
