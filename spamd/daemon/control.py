"""The channel on which the supervisor hands a worker checked settings and a verified model.

A worker never reads either from disk, so all workers agree, and none waits for a checksum.
"""

import os
import socket

import msgspec

from spamd.classify.model_file import map_model
from spamd.config.settings import Settings, Training
from spamd.filtering import Filter
from spamd.state.models import ModelCopy

_MAX_MESSAGE_BYTES = 128 << 10


def channel() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def send_filter(end: socket.socket, settings: Settings, copy: ModelCopy | None) -> None:
    # A worker has no use for the paths, which may be long and need not be UTF-8.
    needed = msgspec.structs.replace(settings, state_dir="/", training=Training())
    message = msgspec.msgpack.encode(needed)
    socket.send_fds(end, [message], [copy.file.fileno()] if copy else [])


def receive_filter(end: socket.socket) -> Filter | None:
    """The next filter, or None if the supervisor is gone."""
    try:
        message, descriptors, _, _ = socket.recv_fds(end, _MAX_MESSAGE_BYTES, 1)
    except ConnectionError:
        return None
    if not message:
        return None
    model = None
    for descriptor in descriptors:
        try:
            model = map_model(descriptor, verify=False)
        finally:
            os.close(descriptor)
    return Filter(msgspec.msgpack.decode(message, type=Settings), model)
