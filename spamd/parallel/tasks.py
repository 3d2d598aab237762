"""Spread work over the cores, if there is enough of it."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from spamd.parallel.cores import available_cores

Task = TypeVar("Task")
Result = TypeVar("Result")

ITEMS_A_TASK = 128
_BYTES_A_TASK = 1 << 20
_MAX_PROCESSES = 8
"""The process that hands out the tasks cannot keep more busy."""


def in_parallel(
    work: Callable[[Task], Result], tasks: Iterable[Task], *, alone: int = 4
) -> Iterator[Result]:
    """Like `map`. The tasks after the first `alone`, and their results, may be pickled."""
    tasks = iter(tasks)
    yield from map(work, islice(tasks, alone))
    following = list(islice(tasks, 1))
    if not following or (cores := available_cores()) == 1:
        yield from map(work, chain(following, tasks))
        return
    from spamd.parallel.processes import in_processes  # noqa: PLC0415 - slow to import

    yield from in_processes(work, chain(following, tasks), min(cores, _MAX_PROCESSES))


def in_groups(items: Iterable[Task], size: Callable[[Task], int]) -> Iterator[list[Task]]:
    """Lists that are worth sending to another process, and bounded in their bytes."""
    group: list[Task] = []
    total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if len(group) == ITEMS_A_TASK or total > _BYTES_A_TASK:
            yield group
            group, total = [], 0
    if group:
        yield group
