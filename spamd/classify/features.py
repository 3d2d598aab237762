"""The features of the `weighted` classifier, in three groups: identity, headers and text.

Messages are hashed in batches, since a numpy call costs more than its work on one message. A key
is a slot with the number of its message in the bits above, so one sort orders a whole batch.
"""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify.batches import MAX_BATCH
from spamd.classify.grams import gram_slots
from spamd.classify.header_words import header_slots
from spamd.classify.identity import identity_slots
from spamd.classify.recipe import Recipe
from spamd.classify.table import HEADERS, IDENTITY, TEXT, Slots, distinct
from spamd.mail.headers import Field
from spamd.mail.message import Mail

GROUPS = 3
MAX_GRAMS = 30_000
"""About 100 KB of prose. A longer text keeps the 4-grams with the lowest hashes, a sample that is
blind to position and to repetition."""

_BASES = np.arange(MAX_BATCH + 1, dtype=np.uint32) * np.uint32(TEXT.stop)
_GROUP_KEYS = np.add.outer(_BASES, np.array([IDENTITY[0], HEADERS[0], TEXT[0]], np.uint32)).ravel()
_SLOT_MASK = np.uint32(TEXT.stop - 1)


def group_scales(sizes: NDArray[np.intp]) -> NDArray[np.float64]:
    """Each group has length 1, so that a long body cannot drown the headers."""
    return 1 / np.sqrt(sizes)


class Features(Struct, frozen=True):
    """The distinct slots of some messages: `GROUPS` runs for each, none of them empty."""

    slots: Slots
    sizes: NDArray[np.intp]

    def weigh(self, weights: NDArray[np.float32]) -> list[float]:
        """The log-odds of each message."""
        starts = self.sizes.cumsum() - self.sizes
        sums = np.add.reduceat(weights.take(self.slots), starts, dtype=np.float64) * group_scales(
            self.sizes
        )
        log_odds: list[float] = (sums[::GROUPS] + sums[1::GROUPS] + sums[2::GROUPS]).tolist()
        return log_odds

    def each(self) -> Iterator["Features"]:
        sizes = self.sizes.reshape(-1, GROUPS)
        for own, (start, stop) in zip(sizes, pairwise([0, *sizes.sum(1).cumsum()]), strict=True):
            yield Features(self.slots[start:stop], own)


def weighted_features(mails: Sequence[Mail], recipe: Recipe) -> Features:
    """For one to `MAX_BATCH` messages. A message's features do not depend on its batch."""
    bases = _BASES[: len(mails)]
    subjects = [recipe.subject(mail.subject) for mail in mails]
    fields = [_heeded(mail.fields, recipe.ignore_headers) for mail in mails]
    keys = distinct(
        np.concatenate(
            (
                identity_slots(bases, fields, [mail.link_hosts for mail in mails]),
                header_slots(bases, subjects, fields, [mail.parts for mail in mails]),
                gram_slots(bases, subjects, [mail.text for mail in mails]),
            )
        )
    )
    bounds = keys.searchsorted(_GROUP_KEYS[: GROUPS * len(mails) + 1])
    sizes = bounds[1:] - bounds[:-1]
    if max(sizes.tolist()) > MAX_GRAMS:
        sizes = np.minimum(sizes, MAX_GRAMS)
        runs = zip(bounds.tolist(), sizes.tolist(), strict=False)
        keys = np.concatenate([keys[start : start + size] for start, size in runs])
    keys &= _SLOT_MASK
    return Features(keys, sizes)


def _heeded(fields: list[Field], ignored: tuple[str, ...]) -> list[Field]:
    return [field for field in fields if not _matches(field[0], ignored)] if ignored else fields


@lru_cache(maxsize=1024)
def _matches(name: bytes, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.decode(), pattern) for pattern in patterns)
