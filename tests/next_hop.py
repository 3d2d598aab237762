"""An SMTP server that shows what the proxy sends, byte for byte, and can be told to misbehave."""

import socket
import socketserver
import threading
from contextlib import suppress

EXTENSIONS = [
    b"PIPELINING",
    b"SIZE 90000000",
    b"STARTTLS",
    b"AUTH PLAIN",
    b"CHUNKING",
    b"XFORWARD NAME ADDR HELO IDENT",
    b"8BITMIME",
    b"DSN",
    b"SMTPUTF8",
]
HANG_UP, SILENCE = b"hang up", b"silence"


class NextHop(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Dialogue)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.extensions = EXTENSIONS
        self.answers = {}
        """By the beginning of a command; b"." is the final dot, and b"greeting" comes first."""
        self.once = {}
        """By verb, for the next such command only."""
        self.commands = []
        self.messages = []
        """As they were on the wire, without the final dot."""
        self.connections = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.hang_up()
        self.server_close()

    def hang_up(self):
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def received(self, *verbs):
        return [command for command in self.commands if command.startswith(verbs)]


class _Dialogue(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections.add(self.request)
        with suppress(OSError):
            self._answer(b"greeting", b"220-next\r\n220 hop")
            for line in self.rfile:
                self._obey(line.removesuffix(b"\r\n"))
        self.server.connections.discard(self.request)

    def _obey(self, command):
        self.server.commands.append(command)
        if command.startswith(b"EHLO"):
            lines = [b"250-%s\r\n" % line for line in (b"next", *self.server.extensions)]
            self._answer(command, b"".join(lines) + b"250 HELP")
        elif command != b"DATA":
            self._answer(command, b"250 2.0.0 Fine")
        elif self._answer(command, b"354 Go on").startswith(b"354"):
            lines = []
            for line in self.rfile:
                if line.rstrip(b"\r\n") == b".":  # as lenient as Postfix
                    self.server.messages.append(b"".join(lines))
                    self._answer(b".", b"250 2.0.0 Queued as NEXT")
                    return
                lines.append(line)

    def _answer(self, command, usual):
        answers = self.server.answers
        answer = next((answers[key] for key in answers if command.startswith(key)), usual)
        answer = self.server.once.pop(command[:4], answer)
        if answer == HANG_UP:
            raise ConnectionAbortedError
        if answer != SILENCE:
            self.wfile.write(answer + b"\r\n")
        return answer
