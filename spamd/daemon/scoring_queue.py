"""Gather the messages that are ready together, so that they are scored as one batch."""

import asyncio
import logging
import time
from collections.abc import Callable

from spamd.classify.batches import MAX_BATCH, batches
from spamd.daemon.collector import Collector
from spamd.daemon.logs import message_line
from spamd.filtering import Filter, Submission, Verdict

log = logging.getLogger(__name__)

_MAX_WAIT_SECONDS = 0.002


class ScoringQueue:
    """Scores as soon as the event loop has nothing else to read, so a lone message never waits.

    Under load, a batch takes about half the time of its messages one by one.
    """

    def __init__(self, mail_filter: Filter) -> None:
        self.filter = mail_filter
        self.saw_traffic = False
        """Connections set this whenever they are served."""
        self._collector = Collector()
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[Submission, Callable[[Verdict], None], float]] = []

    def submit(self, submission: Submission, on_verdict: Callable[[Verdict], None]) -> None:
        self._waiting.append((submission, on_verdict, time.monotonic()))
        if len(self._waiting) == 1:
            self._loop.call_soon(self._score_when_quiet)

    def _score_when_quiet(self) -> None:
        waited = time.monotonic() - self._waiting[0][2]
        if self.saw_traffic and waited < _MAX_WAIT_SECONDS and len(self._waiting) < MAX_BATCH:
            self.saw_traffic = False
            self._loop.call_soon(self._score_when_quiet)
            return
        waiting, self._waiting = self._waiting, []
        for batch in batches(waiting, lambda entry: len(entry[0].raw)):
            verdicts = self.filter.decide([submission for submission, _, _ in batch])
            now = time.monotonic()
            for (_, on_verdict, _), verdict in zip(batch, verdicts, strict=True):
                on_verdict(verdict)
            for (submission, _, since), verdict in zip(batch, verdicts, strict=True):
                log.info("%s", message_line(submission, verdict, now - since))
                if self.filter.is_collected(submission.envelope, verdict):
                    self._collector.offer(submission, self.filter.settings)
