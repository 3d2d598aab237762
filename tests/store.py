"""A real Valkey or Redis on loopback, with TLS, client certificates and a password."""

import shutil
import subprocess

from valkey import Valkey

from bench.ports import free_port, is_listening
from tests.certificates import make_certificates
from tests.site import wait_for

SERVER = shutil.which("valkey-server") or shutil.which("redis-server")
PASSWORD = "correct horse"


class Store:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.port, self.process = folder, free_port(), None
        (folder / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
        (folder / "password").chmod(0o600)
        make_certificates(folder, "server", "client")
        self.start()

    def start(self, *more):
        """It keeps nothing from one start to the next."""
        options = f"--bind 127.0.0.1 --port 0 --tls-port {self.port} --logfile log"
        files = "--tls-cert-file server.pem --tls-key-file server.key --tls-ca-cert-file ca.pem"
        command = [SERVER, *f"{options} {files}".split(), "--save", "", "--requirepass", PASSWORD]
        self.process = subprocess.Popen([*command, *more], cwd=self.folder)
        wait_for(lambda: is_listening(self.port), lambda: "the store")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def settings(self, role):
        return {
            "role": role,
            "url": f"rediss://127.0.0.1:{self.port}",
            "password_file": str(self.folder / "password"),
            "ca_file": str(self.folder / "ca.pem"),
            "cert_file": str(self.folder / "client.pem"),
            "key_file": str(self.folder / "client.key"),
        }

    def client(self):
        return Valkey(
            "127.0.0.1",
            self.port,
            password=PASSWORD,
            ssl=True,
            # On Python 3.13, the library would refuse our authority.
            ssl_cert_reqs="none",
            ssl_certfile=self.folder / "client.pem",
            ssl_keyfile=self.folder / "client.key",
        )
