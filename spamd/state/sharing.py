"""The model in Valkey or Redis, where the trainer puts it for the daemons of other hosts."""

import os
import re
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import zstandard
from msgspec import Struct
from valkey import Connection, Valkey, ValkeyError

from spamd.classify.model import Model
from spamd.classify.model_file import FILE_BYTES, ModelError, map_model
from spamd.config.passwords import PasswordError, read_password
from spamd.config.settings import Sharing
from spamd.config.tls import TlsFileError, client_context
from spamd.state.models import model_path, published_corrections

FORMAT_VERSION = b"1"
_CONNECT_SECONDS = 2
_SILENT_SECONDS = 10
_BLOCK_BYTES = 1 << 20
_TURNED_AWAY = re.compile(r"alert|reset by peer|Broken pipe|closed by server|EOF occurred")
"""A server that refuses a TLS client says why, but its hanging up often overtakes that."""


class SharingError(Exception):
    """The server cannot be used now; the message says why."""


class Offer(Struct, frozen=True):
    model: str | None
    """Its id as it was fitted. None if the trainer has withdrawn its model."""
    stamp: bytes
    """Changes whenever the trainer writes, even if it writes the same model."""


class _TlsConnection(Connection):
    """The library's own class takes no context."""

    def __init__(self, context: ssl.SSLContext, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._context = context

    def _connect(self) -> socket.socket:
        with super()._connect() as plain:  # type: ignore[no-untyped-call]
            return self._context.wrap_socket(plain, server_hostname=self.host)


class SharedModel:
    """One hash, written by one command, so that no reader sees half of a change."""

    def __init__(self, settings: Sharing) -> None:
        self.settings = settings
        self._client: Any = None

    def put(self, model: Model, state_dir: str, *, even_if_there: bool) -> None:
        """The published model. If the store has it as it was fitted, its corrections are enough."""
        corrections = published_corrections(state_dir)
        offer = None if even_if_there else self.offer()
        if offer and offer.model == model.fitted_id:
            self._write({"corrections": corrections})
            return
        with model_path(state_dir).open("rb") as file:
            data = b"".join(zstandard.ZstdCompressor(level=1).read_to_iter(file))
            made = os.fstat(file.fileno()).st_mtime
        self._write({"id": model.fitted_id, "made": made, "data": data, "corrections": corrections})

    def withdraw(self) -> None:
        self._write({"id": "", "made": time.time(), "data": b"", "corrections": b""})

    def corrections(self) -> bytes:
        with self._connected() as client:
            packed: bytes = client.hmget(self.settings.key, ["corrections"])[0] or b""
        return packed

    def offer(self) -> Offer | None:
        """None if nothing has been published."""
        with self._connected() as client:
            model, stamp = client.hmget(self.settings.key, ["id", "stamp"])
        return None if model is None else Offer(model.decode(errors="replace") or None, stamp)

    def download(self, file: IO[bytes]) -> str:
        """Returns the id of the model. Raises ModelError if it is not sound."""
        with self._connected() as client:
            version, named, made, data = client.hmget(
                self.settings.key, ["format", "id", "made", "data"]
            )
        if version != FORMAT_VERSION:
            raise ModelError("is in a format that this spamd cannot read")
        try:
            with zstandard.ZstdDecompressor().stream_reader(data or b"") as reader:
                while file.tell() <= FILE_BYTES and (block := reader.read(_BLOCK_BYTES)):
                    file.write(block)
            file.flush()
            os.utime(file.fileno(), (float(made or b""),) * 2)
        except (zstandard.ZstdError, ValueError, OverflowError):
            raise ModelError("is damaged: it cannot be unpacked") from None
        model = map_model(file.fileno())
        if model.id.encode() != named:
            raise ModelError("is damaged: it is not the one that its id names")
        return model.id

    def _write(self, fields: dict[str, str | float | bytes]) -> None:
        stamp = {"format": FORMAT_VERSION, "stamp": os.urandom(8).hex()}
        with self._connected() as client:
            client.hset(self.settings.key, mapping=fields | stamp)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        is_first_use = not self._client
        try:
            self._client = self._client or self._connect()
            yield self._client
        except (ValkeyError, PasswordError, TlsFileError, OSError, ValueError) as error:
            self._client = None  # the next one reads the password and the certificates again
            cause = str(error).rstrip(".")
            if is_first_use and self.settings.is_encrypted and _TURNED_AWAY.search(cause):
                cause = f"{self._about_our_certificate()} ({cause})"
            raise SharingError(f"{self.settings.url}: {cause}") from None

    def _about_our_certificate(self) -> str:
        if self.settings.cert_file:
            return (
                "the server hung up, as it does if sharing.cert_file has expired or is not signed "
                "by the authority in its tls-ca-cert-file"
            )
        return (
            "the server hung up, as it does if it wants a client certificate; set "
            "sharing.cert_file and key_file, or give the server `tls-auth-clients no`"
        )

    def _connect(self) -> Valkey:
        settings = self.settings
        tls: dict[str, Any] = {}
        if settings.is_encrypted:
            context = client_context(settings.ca_file, settings.cert_file, settings.key_file)
            tls = {"connection_class": _TlsConnection, "context": context}
        return Valkey.from_url(
            settings.url or "",
            password=settings.password_file and read_password(settings.password_file),
            socket_connect_timeout=_CONNECT_SECONDS,
            socket_timeout=_SILENT_SECONDS,
            **tls,
        )
