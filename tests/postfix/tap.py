"""Stands between the proxy and a real next hop, to make that one slow or cut it off."""

import socket
import socketserver
import threading
import time
from contextlib import suppress


class Tap(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.target = ("127.0.0.1", port)
        self.fault = None
        """Or "down"; "slow" or "dying", at the final dot; or "stuck", in mid-message."""
        self.is_stuck = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        tap, proxy = self.server, self.request
        if tap.fault == "down":
            return
        with suppress(OSError), socket.create_connection(tap.target) as hop:
            threading.Thread(target=self._pass_back, args=(hop,), daemon=True).start()
            seen = b""
            while data := proxy.recv(1 << 16):
                seen = seen[-5:] + data
                if tap.fault == "stuck" and b"X-Spam-Verdict" in seen:
                    hop.sendall(data[: len(data) // 2])
                    tap.is_stuck = True
                    while proxy.recv(1 << 16):
                        pass
                    break
                if tap.fault in ("slow", "dying") and seen.endswith(b"\r\n.\r\n"):
                    self._end_without_reply(hop, data)
                    break
                hop.sendall(data)
            hop.shutdown(socket.SHUT_RDWR)

    def _end_without_reply(self, hop, data):
        if self.server.fault == "slow":
            time.sleep(2)
        else:
            self.request.shutdown(socket.SHUT_RDWR)
            hop.sendall(data)

    def _pass_back(self, hop):
        with suppress(OSError):
            while data := hop.recv(1 << 16):
                self.request.sendall(data)
