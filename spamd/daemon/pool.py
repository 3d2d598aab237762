"""The child processes: start them, replace the dead and the hung, update and stop them all."""

import logging
import os
import signal
import socket
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from spamd.daemon import control
from spamd.daemon.counters import COUNTERS

log = logging.getLogger(__name__)

_RESTART_SECONDS = 1.0
_ANSWER_SECONDS = 15.0
_MAX_STEP_SECONDS = 2.0
"""If the supervisor was held up for longer, as in a paused machine, so were its children."""


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    run: Callable[[socket.socket], None]
    """In the new process, with its end of the control channel. It must beat every second."""


@dataclass(slots=True)
class _Child:
    name: str
    pid: int
    channel: socket.socket
    beat: float = 0.0
    silent_seconds: float = 0.0

    def kill(self, cause: str) -> None:
        log.error("%s %d %s; killing it", self.name, self.pid, cause)
        os.kill(self.pid, signal.SIGKILL)
        self.silent_seconds = 0


class Pool:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = dict(enumerate(jobs, 1))  # by row of the counters
        self._children: dict[int, _Child] = {}
        self._starts: list[float] = []
        self._looked = time.monotonic()

    def maintain(self, hang_seconds: float) -> None:
        """Replace dead children at once, but not in a tight loop if they keep dying."""
        self._reap(expected=False)
        now = time.monotonic()
        self._kill_the_hung(min(now - self._looked, _MAX_STEP_SECONDS), hang_seconds)
        self._looked = now
        self._starts = [start for start in self._starts if start > now - _RESTART_SECONDS]
        for row in sorted(self._jobs.keys() - self._children.keys()):
            if len(self._starts) < 2 * len(self._jobs):
                self._starts.append(now)
                try:
                    self._start(row)
                except OSError as error:
                    log.error("cannot start a %s: %s", self._jobs[row].name, error.strerror)

    def update(self, send: Callable[[socket.socket], None]) -> None:
        """Return once all children have taken the update. One that cannot is replaced."""
        for child in self._children.values():
            with suppress(OSError):
                send(child.channel)
        give_up = time.monotonic() + _ANSWER_SECONDS
        for child in self._children.values():
            child.channel.settimeout(max(give_up - time.monotonic(), 0.01))
            try:
                child.channel.recv(1)
            except TimeoutError:
                child.kill(f"did not reload in {_ANSWER_SECONDS:g} seconds")
            except OSError:
                pass  # it has died, and `maintain` will see to it

    def stop(self, seconds: float) -> None:
        for child in self._children.values():
            os.kill(child.pid, signal.SIGTERM)
        give_up = time.monotonic() + seconds
        while self._children and time.monotonic() < give_up:
            signal.sigtimedwait([signal.SIGCHLD], 0.1)
            self._reap(expected=True)
        for child in self._children.values():
            child.kill(f"did not stop in {seconds:g} seconds")
            os.waitpid(child.pid, 0)

    def _kill_the_hung(self, step: float, limit: float) -> None:
        for row, child in self._children.items():
            beat = COUNTERS.last_beat(row)
            child.silent_seconds = child.silent_seconds + step if beat == child.beat else 0
            child.beat = beat
            if child.silent_seconds > limit:
                child.kill(f"has hung for {limit:g} seconds")

    def _start(self, row: int) -> None:
        job = self._jobs[row]
        ours, theirs = control.channel()
        with theirs:
            if pid := os.fork():
                self._children[row] = _Child(job.name, pid, ours)
                return
            status = 1
            try:
                # These reach the whole process group, from a terminal or pkill, and are ours.
                signal.signal(signal.SIGHUP, signal.SIG_IGN)
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                # Only the supervisor may hold these, or no child would notice its death.
                for channel in (ours, *(child.channel for child in self._children.values())):
                    channel.close()
                COUNTERS.use_row(row)
                COUNTERS.beat()
                job.run(theirs)
                status = 0
            except Exception:
                log.error("%s", traceback.format_exc())
            finally:
                os._exit(status)  # never return into the supervisor's code

    def _reap(self, *, expected: bool) -> None:
        for row, child in list(self._children.items()):
            ended, status = os.waitpid(child.pid, os.WNOHANG)
            if not ended:
                continue
            self._children.pop(row).channel.close()
            if not expected:
                COUNTERS.add("restarts")
                code = os.waitstatus_to_exitcode(status)
                how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
                log.error("%s %d %s; starting another", child.name, child.pid, how)
