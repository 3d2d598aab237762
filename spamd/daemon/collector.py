"""Spool passing mail for `training.collect`, without ever holding up a verdict."""

import asyncio
import logging
import time

from spamd.config.settings import Settings
from spamd.filtering.submission import Submission
from spamd.mail.headers import skip_mbox_line
from spamd.state.spool import spool_collected

log = logging.getLogger(__name__)

_MAX_WRITES = 32
_MAX_WRITE_BYTES = 32 << 20
_REST_WHEN_FULL_SECONDS = 1
_REST_AFTER_FAULT_SECONDS = 60


class Collector:
    """Writes in threads. While the disk is slow or the spool is full, mail is just not sampled."""

    def __init__(self) -> None:
        self._writing: list[int] = []  # sizes
        self._rest_until = 0.0

    def offer(self, submission: Submission, settings: Settings) -> None:
        size = len(submission.raw)
        is_busy = len(self._writing) >= _MAX_WRITES or sum(self._writing) >= _MAX_WRITE_BYTES
        if is_busy or time.monotonic() < self._rest_until:
            return
        self._writing.append(size)
        raw = submission.raw[skip_mbox_line(submission.raw) :]  # headers will be put above it
        write = asyncio.get_running_loop().run_in_executor(
            None, spool_collected, settings.state_dir, raw, submission.envelope.recipients
        )
        write.add_done_callback(lambda _: self._finish(write, size))

    def _finish(self, write: asyncio.Future[bool], size: int) -> None:
        self._writing.remove(size)
        try:
            rest = 0 if write.result() else _REST_WHEN_FULL_SECONDS
        except OSError as error:
            log.error("cannot collect mail: %s", error)
            rest = _REST_AFTER_FAULT_SECONDS
        self._rest_until = max(self._rest_until, time.monotonic() + rest)
