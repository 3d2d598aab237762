"""The channel on which the supervisor hands a worker checked settings and a verified model.

A worker never reads either from disk, so all workers agree, and none waits for a checksum.
"""

import os
import pickle
import socket

from msgspec.structs import replace

from spamd.classify.model_file import map_model
from spamd.config.mailboxes import excluded_addresses
from spamd.config.settings import Settings
from spamd.filtering import Filter
from spamd.state.models import ModelCopy

_MAX_MESSAGE_BYTES = 128 << 10


def channel() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def send_filter(end: socket.socket, settings: Settings, copy: ModelCopy | None) -> None:
    # These lists may be long, and a worker has no use for paths. Pickle takes any file name.
    training = settings.training
    addresses = excluded_addresses(training.exclude)
    needed = replace(settings, training=replace(training, spam=(), ham=(), exclude=addresses))
    message = pickle.dumps(needed)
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
    return Filter(pickle.loads(message), model)
