import asyncio

from spamd.config.settings import Settings
from spamd.daemon.counters import COUNTERS
from spamd.daemon.scoring_queue import ScoringQueue
from spamd.filtering import filter as filtering
from spamd.filtering.submission import Envelope, Submission


def steps_in_scoring(raws, monkeypatch, parse_mails=filtering.parse_mails):
    steps = []

    def parse(*arguments):
        steps.append("parse")
        return parse_mails(*arguments)

    async def run():
        queue = ScoringQueue(filtering.Filter(Settings(), None))
        for raw in raws:
            queue.submit(Submission(raw, Envelope()), lambda *_: steps.append("answer"))
        while steps.count("answer") < len(raws):
            await asyncio.sleep(0)

    monkeypatch.setattr(filtering, "parse_mails", parse)
    monkeypatch.setattr(COUNTERS, "beat", lambda: steps.append("beat"))
    asyncio.run(run())
    return " ".join(steps)


def test_a_long_queue_is_answered_as_it_goes(monkeypatch):
    steps = steps_in_scoring([bytes(2 << 20)] * 4, monkeypatch)
    assert steps.count("beat parse") == 4
    assert steps.index("answer") < steps.rindex("parse")


def test_a_worker_that_tries_messages_one_by_one_is_not_taken_for_hung(monkeypatch):
    def time_out(*_):
        raise TimeoutError

    assert steps_in_scoring([b"a", b"b"], monkeypatch, time_out).startswith(
        "beat parse " + "beat parse beat " * 2
    )
