import os
import signal
import subprocess
import sys
from itertools import count, islice

import pytest

from spamd.parallel.processes import in_processes
from spamd.parallel.tasks import in_parallel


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


def test_the_work_is_done_where_shared_memory_cannot_be_written():
    if os.geteuid():
        pytest.skip("only root can mount a file system")
    script = "from spamd.parallel.processes import *; print(*in_processes(str, range(3), 2))"
    shell = 'mount -t tmpfs -o ro none /dev/shm && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", shell, "sh", sys.executable, "-c", script]
    assert subprocess.check_output(command, timeout=60) == b"0 1 2\n"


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
