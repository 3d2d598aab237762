"""A real Valkey or Redis on loopback, with TLS and a password."""

import shutil
import subprocess

from valkey import Valkey

from bench.ports import free_port, is_listening
from tests.site import wait_for

SERVER = shutil.which("valkey-server") or shutil.which("redis-server")
PASSWORD = "correct horse"


class Store:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.port, self.process = folder, free_port(), None
        self.certificate = folder / "certificate.pem"
        (folder / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
        (folder / "password").chmod(0o600)
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        names = "-subj /CN=store -addext subjectAltName=IP:127.0.0.1"
        files = "-keyout key.pem -out certificate.pem"
        subprocess.run(
            f"{request} {names} {files}".split(), cwd=folder, check=True, capture_output=True
        )
        self.start()

    def start(self):
        """It keeps nothing from one start to the next."""
        options = f"--bind 127.0.0.1 --port 0 --tls-port {self.port} --tls-auth-clients no"
        files = "--tls-cert-file certificate.pem --tls-key-file key.pem --logfile log"
        command = [SERVER, *f"{options} {files}".split(), "--save", "", "--requirepass", PASSWORD]
        self.process = subprocess.Popen(command, cwd=self.folder)
        wait_for(lambda: is_listening(self.port), lambda: "the store")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def settings(self, role):
        return {
            "role": role,
            "url": f"rediss://127.0.0.1:{self.port}",
            "password_file": str(self.folder / "password"),
            "ca_file": str(self.certificate),
        }

    def client(self):
        return Valkey(
            "127.0.0.1", self.port, password=PASSWORD, ssl=True, ssl_ca_certs=self.certificate
        )
