"""Gather the messages that are ready together, so that they are scored as one batch."""

import asyncio
import time
from collections.abc import Callable

from spamd.classify.batches import MAX_BATCH, batches
from spamd.daemon.collector import Collector
from spamd.daemon.counters import COUNTERS
from spamd.filtering.filter import Filter
from spamd.filtering.submission import Submission
from spamd.filtering.verdict import Verdict

OnVerdict = Callable[[Verdict, float], None]
"""It also gets the seconds that the message has waited."""
_MAX_WAIT_SECONDS = 0.01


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
        self._waiting: list[tuple[Submission, OnVerdict, float]] = []

    def submit(self, submission: Submission, on_verdict: OnVerdict) -> None:
        self._waiting.append((submission, on_verdict, time.monotonic()))
        if len(self._waiting) == 1:
            self._loop.call_soon(self._score_when_quiet)

    async def verdict_for(self, submission: Submission) -> tuple[Verdict, float]:
        result: asyncio.Future[tuple[Verdict, float]] = self._loop.create_future()

        def on_verdict(verdict: Verdict, seconds: float) -> None:
            if not result.cancelled():
                result.set_result((verdict, seconds))

        self.submit(submission, on_verdict)
        return await result

    def collect(self, submission: Submission, verdict: Verdict) -> None:
        """For mail that has gone on its way."""
        if self.filter.policy.is_collected(submission.envelope, verdict):
            self._collector.offer(submission, self.filter.settings)

    def _score_when_quiet(self) -> None:
        waited = time.monotonic() - self._waiting[0][2]
        if self.saw_traffic and waited < _MAX_WAIT_SECONDS and len(self._waiting) < MAX_BATCH:
            self.saw_traffic = False
            self._loop.call_soon(self._score_when_quiet)
            return
        batch = next(batches(self._waiting, lambda entry: len(entry[0].raw)))
        del self._waiting[: len(batch)]
        if self._waiting:  # one batch a turn, so that answers, reloads and the heartbeat go on
            self._loop.call_soon(self._score_when_quiet)
        verdicts = self.filter.decide([submission for submission, _, _ in batch], COUNTERS.beat)
        now = time.monotonic()
        for (submission, on_verdict, since), verdict in zip(batch, verdicts, strict=True):
            COUNTERS.note(submission.listener, verdict, now - since)
            # Each in a call of its own, so that one's fault spares the rest.
            self._loop.call_soon(on_verdict, verdict, now - since)
