"""Watch which model several daemons use."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.site import ENVELOPE, HAM, wait_for


def model_of(site):
    return site.send(HAM).headers["X-Spam-Verdict"].rpartition("=")[2]


def await_model(sites, model):
    wait_for(lambda: {model_of(each) for each in sites} == {model}, sites[0].log)


@contextmanager
def under_load(sites):
    """Yields the verdicts that have been seen. One connection to each daemon lasts throughout."""
    seen, is_done = set(), False

    def keep_sending(site):
        with site.milter() as milter:
            while not is_done:
                seen.add(milter.send(HAM, ENVELOPE).headers["X-Spam-Verdict"])
                time.sleep(0.005)

    with ThreadPoolExecutor() as threads:
        senders = [threads.submit(keep_sending, each) for each in sites]
        try:
            yield seen
        finally:
            is_done = True
    for sender in senders:
        sender.result()
