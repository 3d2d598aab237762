"""The channel on which the supervisor hands a worker checked settings and a verified model.

A worker never reads either from disk, so all workers agree, and none waits for a checksum.
"""

import os
import pickle
import signal
import socket
from contextlib import ExitStack, suppress

from spamd.classify.model_file import map_model
from spamd.daemon.logs import use_log_format
from spamd.filtering.filter import Filter
from spamd.filtering.policy import Policy
from spamd.state.files import file_in_memory
from spamd.state.models import ModelCopy

NEW_MODEL = signal.SIGUSR1
"""From the follower to the supervisor."""


def channel() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def send_filter(end: socket.socket, policy: Policy, copy: ModelCopy | None) -> None:
    """Both go as files in memory. The policy has the settings, and may be slow to build."""
    with file_in_memory("spamd-settings") as file:
        pickle.dump(policy, file)
        file.seek(0)
        socket.send_fds(end, [b"."], [file.fileno(), *([copy.file.fileno()] if copy else [])])


def receive_filter(end: socket.socket) -> Filter | None:
    """The next filter, acknowledged. None if the supervisor is gone, or no file can be opened."""
    try:
        _, descriptors, flags, _ = socket.recv_fds(end, 1, 2)
    except ConnectionError:
        return None
    if not descriptors or flags & socket.MSG_CTRUNC:
        return None
    with ExitStack() as stack:
        settings, *model = (stack.enter_context(os.fdopen(each, "rb")) for each in descriptors)
        policy = pickle.load(settings)
        mapped = map_model(model[0].fileno(), for_scoring=True, verify=False) if model else None
        mail_filter = Filter(policy.settings, mapped, policy)
    use_log_format(mail_filter.settings.log.format)
    with suppress(OSError):
        end.send(b".")
    return mail_filter
