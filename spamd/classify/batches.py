"""Group messages for the vectorised steps, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

MAX_BATCH = 64
MAX_BATCH_BYTES = 1 << 20

T = TypeVar("T")


def batches(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Lists that end at `MAX_BATCH` items, or with the item that passes `MAX_BATCH_BYTES`."""
    batch: list[T] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if len(batch) == MAX_BATCH or total > MAX_BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
