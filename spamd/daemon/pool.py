"""The worker processes: start them, replace the dead, update and stop them all."""

import logging
import os
import signal
import socket
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from spamd.daemon import control

log = logging.getLogger(__name__)

_RESTART_SECONDS = 1.0
_ANSWER_SECONDS = 15.0


class Pool:
    def __init__(self, size: int, work: Callable[[socket.socket], None]) -> None:
        """`work` runs in each new process, with its end of the control channel."""
        self.size = size
        self._work = work
        self._channels: dict[int, socket.socket] = {}  # by process id
        self._starts: list[float] = []

    def maintain(self) -> None:
        """Replace dead workers at once, but not in a tight loop if they keep dying."""
        self._reap(expected=False)
        now = time.monotonic()
        self._starts = [start for start in self._starts if start > now - _RESTART_SECONDS]
        while len(self._channels) < self.size and len(self._starts) < 2 * self.size:
            self._starts.append(now)
            try:
                self._start()
            except OSError as error:
                log.error("cannot start a worker: %s", error.strerror)

    def update(self, send: Callable[[socket.socket], None]) -> None:
        """Return once all workers have taken the update. One that cannot is replaced."""
        for channel in self._channels.values():
            with suppress(OSError):
                send(channel)
        give_up = time.monotonic() + _ANSWER_SECONDS
        for pid, channel in self._channels.items():
            channel.settimeout(max(give_up - time.monotonic(), 0.01))
            try:
                channel.recv(1)
            except TimeoutError:
                log.error(
                    "worker %d did not reload in %g seconds; killing it", pid, _ANSWER_SECONDS
                )
                os.kill(pid, signal.SIGKILL)
            except OSError:
                pass  # it has died, and `maintain` will see to it

    def stop(self, seconds: float) -> None:
        for pid in self._channels:
            os.kill(pid, signal.SIGTERM)
        give_up = time.monotonic() + seconds
        while self._channels and time.monotonic() < give_up:
            signal.sigtimedwait([signal.SIGCHLD], 0.1)
            self._reap(expected=True)
        for pid in self._channels:
            log.error("worker %d did not stop in %g seconds; killing it", pid, seconds)
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    def _start(self) -> None:
        ours, theirs = control.channel()
        with theirs:
            pid = os.fork()
            if pid:
                self._channels[pid] = ours
                return
            status = 1
            try:
                # Only the supervisor may hold these, or no worker would notice its death.
                for channel in (ours, *self._channels.values()):
                    channel.close()
                self._work(theirs)
                status = 0
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(status)  # never return into the supervisor's code

    def _reap(self, *, expected: bool) -> None:
        for pid in list(self._channels):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                continue
            self._channels.pop(pid).close()
            if not expected:
                code = os.waitstatus_to_exitcode(status)
                how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
                log.error("worker %d %s; starting another", pid, how)
