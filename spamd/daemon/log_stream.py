"""Standard error, written so that a reader that stops cannot stop the mail."""

import os
import select
import stat
from contextlib import suppress

from spamd.daemon.counters import COUNTERS

_DESCRIPTOR = 2
_PATIENCE_MILLISECONDS = 100


class LogStream:
    def __init__(self) -> None:
        self.lost = 0
        """Lines since the last one that got through."""

    def open(self) -> None:
        """A terminal is left as it is, since its shell would get the change too."""
        with suppress(OSError):
            mode = os.fstat(_DESCRIPTOR).st_mode
            if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                os.set_blocking(_DESCRIPTOR, False)

    def write(self, line: bytes) -> None:
        """Waits a moment for a slow reader, but not again until it has taken something."""
        if _attempt(line) or (not self.lost and _has_room() and _attempt(line)):
            self.lost = 0
        else:
            self.lost += 1
            COUNTERS.add("lost_log_lines")


def _attempt(line: bytes) -> bool:
    try:
        os.write(_DESCRIPTOR, line)
    except OSError:
        return False
    return True


def _has_room() -> bool:
    poll = select.poll()
    poll.register(_DESCRIPTOR, select.POLLOUT)
    return bool(poll.poll(_PATIENCE_MILLISECONDS))
