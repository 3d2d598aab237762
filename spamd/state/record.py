"""What the last training run did and left, so that `spamd status` need not open the samples."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from spamd.state.files import replacing

Result = Literal[
    "published", "unchanged", "minor", "too-few", "refused", "held", "failed", "unfinished"
]


class Counts(Struct):
    spam: int = 0
    ham: int = 0
    waiting: int = 0
    """For the grace period to end."""
    unused: int = 0
    """Stored, but no evidence either way."""


class SourceCounts(Counts):
    source: str = ""
    role: str = ""
    skipped: dict[str, int] = {}
    """By cause: the files that are still there and were not learnt."""
    unused_because: dict[str, int] = {}


class SetAside(Struct, frozen=True):
    """So many of a user's reports or rescues do not count, for this reason."""

    user: str
    count: int
    reason: str


class Stock(Struct):
    samples: Counts = msgspec.field(default_factory=Counts)
    sources: list[SourceCounts] = []
    inline_forwarders: dict[str, int] = {}
    """How many of each user's reports could not be learnt."""
    at_odds: list[str] = []
    """The users who report so much mail that others keep, that their reports do not count."""
    set_aside: list[SetAside] = []


class Run(Struct):
    time: float
    result: Result
    detail: str = ""
    problems: list[str] = []
    """The sources that could not be read, or matched nothing."""


class Record(Struct):
    stock: Stock = msgspec.field(default_factory=Stock)
    last_run: Run | None = None
    up_to_date: float | None = None
    """When a run last read every source and left the model in step with the samples."""
    sharing_fault: str = ""
    """Why the model could not be put in the store, if the last attempt failed."""


def read_record(state_dir: str) -> Record:
    """The next run writes all of it anew, so a damaged one counts as none."""
    try:
        return msgspec.json.decode(_path(state_dir).read_bytes(), type=Record)
    except (FileNotFoundError, msgspec.DecodeError):
        return Record()


def write_record(state_dir: str, record: Record) -> None:
    with replacing(_path(state_dir)) as file:
        file.write(msgspec.json.encode(record))


@contextmanager
def changing_record(state_dir: str) -> Iterator[Record]:
    """Hold the training lock."""
    record = read_record(state_dir)
    yield record
    write_record(state_dir, record)


def _path(state_dir: str) -> Path:
    return Path(state_dir, "status.json")
