"""What a worker's connections share: the filter in force, and the collector."""

import time

from spamd.daemon.collector import Collector
from spamd.daemon.counters import COUNTERS
from spamd.filtering.filter import Filter
from spamd.filtering.submission import Submission
from spamd.filtering.verdict import Verdict


class Scorer:
    def __init__(self, mail_filter: Filter) -> None:
        self.filter = mail_filter
        self._collector = Collector()

    def verdict_for(self, submission: Submission) -> tuple[Verdict, float]:
        """With the seconds that it took."""
        start = time.monotonic()
        verdict = self.filter.decide(submission, COUNTERS.beat)
        seconds = time.monotonic() - start
        COUNTERS.note(submission.listener, verdict, seconds)
        return verdict, seconds

    def collect(self, submission: Submission, verdict: Verdict) -> None:
        """For mail that has gone on its way."""
        if self.filter.policy.is_collected(submission.envelope, verdict):
            self._collector.offer(submission, self.filter.settings)
