"""Serve /metrics, /health and /ready by HTTP."""

import socket
import time
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from spamd.config.addresses import is_allowed
from spamd.daemon.counters import COUNTERS
from spamd.daemon.metrics import Metrics
from spamd.filtering.filter import Filter

_ANSWERING_SECONDS = 5


class Monitor(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener: socket.socket, rows: range, current: Callable[[], Filter]) -> None:
        """`rows` are the workers' in the counters."""
        super().__init__(("", 0), _Request, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.current = current
        self._rows = rows

    def verify_request(self, _: Any, client_address: Any) -> bool:
        clients = self.current().settings.metrics.clients
        return not isinstance(client_address, tuple) or is_allowed(client_address[0], clients)

    def handle_error(self, *_: Any) -> None:
        """A client that leaves early is no event."""

    def page(self, path: str) -> tuple[HTTPStatus, bytes]:
        mail_filter, recently = self.current(), time.monotonic() - _ANSWERING_SECONDS
        workers = sum(COUNTERS.last_beat(row) > max(recently, 0) for row in self._rows)
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest(Metrics(mail_filter, workers, time.time()))
        if path not in ("/health", "/ready"):
            return HTTPStatus.NOT_FOUND, b"there are /metrics, /health and /ready\n"
        if not workers:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"no worker is answering\n"
        if path == "/ready" and not mail_filter.model:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"there is no model; mail passes unscored\n"
        return HTTPStatus.OK, b"ok\n"


class _Request(BaseHTTPRequestHandler):
    server: Monitor

    def setup(self) -> None:
        self.request.settimeout(self.server.current().settings.metrics.idle_timeout)
        super().setup()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        status, body = self.server.page(path)
        self.send_response(status)
        self.send_header(
            "Content-Type", CONTENT_TYPE_LATEST if path == "/metrics" else "text/plain"
        )
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_: Any) -> None:
        pass
