"""Do tasks in forked processes, and give the results in order.

The standard pools share one pipe, and wait for ever if a process dies while it writes to that.
"""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue
from typing import Any, TypeVar, cast

Task = TypeVar("Task")
Result = TypeVar("Result")

_QUEUED = 2
"""For each process, so that it need not wait for its next task."""
_AHEAD = 4
"""For each process. It bounds the memory, and bridges the time that a slow task takes."""


def in_processes(
    work: Callable[[Task], Result], tasks: Iterable[Task], processes: int
) -> Iterator[Result]:
    """In fewer, or in this one, if the system allows no more."""
    with ExitStack() as stack:
        pipes: list[Connection] = []
        with suppress(OSError):
            for _ in range(processes):
                pipes.append(stack.enter_context(_process(work, pipes)))
        yield from _exchange(pipes, tasks) if pipes else map(work, tasks)


@contextmanager
def _process(work: Callable[[Any], Any], others: list[Connection]) -> Iterator[Connection]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=_serve, args=(work, theirs, [*others, ours]), daemon=True
    )
    with ours:
        with theirs:
            process.start()
        try:
            yield ours
        finally:
            process.kill()
            process.join()


def _exchange(pipes: list[Connection], tasks: Iterable[Any]) -> Iterator[Any]:
    numbered = enumerate(tasks)
    queued: dict[Connection, deque[int]] = {pipe: deque() for pipe in pipes}
    done: dict[int, tuple[Any, Exception | None]] = {}
    sent = given = 0
    while True:
        pipe = min(pipes, key=lambda each: len(queued[each]))
        has_room = len(queued[pipe]) < _QUEUED and sent - given < _AHEAD * len(pipes)
        if has_room and (task := next(numbered, None)):
            with _while_alive():
                pipe.send(task[1])
            queued[pipe].append(task[0])
            sent += 1
        elif given in done:
            result, error = done.pop(given)
            if error:
                raise error
            yield result
            given += 1
        elif given == sent:
            return
        else:
            for pipe in cast("list[Connection]", wait(pipes)):
                with _while_alive():
                    answer = pipe.recv()
                done[queued[pipe].popleft()] = answer


@contextmanager
def _while_alive() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise ChildProcessError("a process was killed, perhaps for want of memory") from None


def _serve(work: Callable[[Any], Any], pipe: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for each in inherited:
        each.close()
    tasks: SimpleQueue[Any] = SimpleQueue()
    sys.setswitchinterval(0.0005)  # the parent waits while a long task is being received
    threading.Thread(target=_receive, args=(pipe, tasks), daemon=True).start()
    with suppress(ConnectionError):
        while True:
            pipe.send(_attempt(work, tasks.get()))


def _receive(pipe: Connection, tasks: SimpleQueue[Any]) -> None:
    """At once, or both ends might wait to write. It also ends us with a parent that is killed."""
    try:
        while True:
            tasks.put(pipe.recv())
    finally:
        os._exit(1)


def _attempt(work: Callable[[Task], Result], task: Task) -> tuple[Result | None, Exception | None]:
    try:
        return work(task), None
    except Exception as error:  # the parent raises it
        error.add_note(traceback.format_exc())
        return None, error
