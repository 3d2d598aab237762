"""Do tasks in forked processes, and give the results in order."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_AHEAD = 4
"""For each process. It bounds the memory, and bridges the time that a slow task takes."""
_work: list[Callable[[Any], Any]] = []  # a forked process finds it here, so it is never pickled


def in_processes(
    work: Callable[[Task], Result], tasks: Iterable[Task], processes: int
) -> Iterator[Result]:
    try:
        pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _begin, (work,))
    except OSError:  # its locks lie in /dev/shm, which a container or a chroot may lack
        yield from map(work, tasks)
        return
    waiting: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            waiting.append(pool.submit(_do, task))
            if len(waiting) >= _TASKS_AHEAD * processes:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenExecutor:
        raise ChildProcessError("a process was killed, perhaps for want of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(work: Callable[[Any], Any]) -> None:
    def end_with_parent() -> None:
        """Or a run that is killed would leave us behind, holding its locks."""
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    _work.append(work)


def _do(task: object) -> Any:
    return _work[-1](task)
