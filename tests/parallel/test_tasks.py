import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import count, islice

import pytest

from spamd.parallel.processes import in_processes
from spamd.parallel.tasks import in_parallel
from tests.site import wait_for


def test_few_tasks_stay_in_this_process():
    assert set(in_parallel(lambda _: os.getpid(), range(4))) == {os.getpid()}


def test_results_come_in_order_and_tasks_are_taken_only_as_needed():
    tasks = count()
    results = list(islice(in_processes(lambda n: (n, os.getpid()), tasks, 2), 100))
    assert [n for n, _ in results] == list(range(100))
    assert os.getpid() not in dict(results).values()
    assert next(tasks) < 110


def test_an_error_and_a_killed_process_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(in_processes(lambda n: 1 / n, range(3), 2))
    with pytest.raises(ChildProcessError, match="was killed"):
        list(in_processes(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(3), 2))


def test_a_process_that_dies_in_the_middle_of_its_result_hangs_nothing():
    def work(number):
        if number:  # the parent is not reading, so this strikes during the write
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGKILL)).start()
        return bytes(number * 10_000_000)

    def tasks():
        yield from range(2)
        wait_for(lambda: len(multiprocessing.active_children()) == 1, lambda: "the kill")

    with pytest.raises(ChildProcessError, match="was killed"):
        list(in_processes(work, tasks(), 2))


def test_large_tasks_and_results_pass_each_other():
    tasks = [bytes([number]) * 3_000_000 for number in range(10)]
    assert list(in_processes(bytes, tasks, 2)) == tasks


def test_leaving_early_does_not_wait_for_the_tasks():
    results = in_processes(time.sleep, [0, 3600, 3600], 2)
    next(results)
    results.close()
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("allowed", [0, 1])
def test_the_work_is_done_where_too_few_processes_are_allowed(allowed, monkeypatch):
    forks = [os.fork] * allowed

    def fork():
        if not forks:
            raise BlockingIOError
        return forks.pop()()

    monkeypatch.setattr(os, "fork", fork)
    assert list(in_processes(str, range(20), 2)) == list(map(str, range(20)))


def test_no_process_outlives_one_that_is_killed():
    script = (
        "import os; from spamd.parallel.processes import in_processes\n"
        "for _ in in_processes(str, range(99), 3): os.kill(os.getpid(), 9)"
    )
    # This waits until all have closed the pipe.
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, timeout=60, check=False
    )
    assert done.returncode == -9
