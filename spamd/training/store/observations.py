"""Where each user last put each sample. Labels are derived from these alone."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import starmap

from msgspec import Struct
from msgspec.structs import astuple

from spamd.mail.delivery import StoredVerdict
from spamd.mailboxes.folder import Role

SYSADMIN = ""
"""The user of what is given on the command line."""


class Observation(Struct, frozen=True, gc=False):
    sample: bytes
    user: str
    folder: int
    is_spam: bool
    """What that place stands for."""
    verdict: StoredVerdict
    probability: float | None
    delivery: int
    """A hash of the Received headers, which tells a moved message from one that was sent again."""
    arrived: float
    since: float
    """When it was first seen there."""
    is_founding: bool
    """Whether that was in the first reading of its source."""
    is_unread: bool
    """Whether it was unread then."""
    was_filed: bool | None
    """Whether the user's first copy was in Junk and unread, or in an inbox; None for neither."""
    was_moved: bool
    """Whether it came there from the other side."""
    left_at: float | None
    """When it was last seen there, if it has gone since."""
    role: Role
    """The folder's. This and what follows are stored elsewhere."""
    mailing: int
    sender: int


_STORED = len(Observation.__struct_fields__) - 3
_INSERT = f"INSERT OR REPLACE INTO observations VALUES ({', '.join('?' * _STORED)})"
_SELECT = """
    SELECT observations.*, role, mailing, sender FROM observations
    CROSS JOIN folders ON folders.id = folder CROSS JOIN samples ON samples.id = sample
"""


class Observations:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def __iter__(self) -> Iterator[Observation]:
        """In order of sample: a shuffle that only the content decides."""
        return starmap(Observation, self._database.execute(f"{_SELECT} ORDER BY sample"))

    def get(self, sample: bytes, user: str) -> Observation | None:
        query = f"{_SELECT} WHERE sample = ? AND observations.user = ?"
        row = self._database.execute(query, (sample, user)).fetchone()
        return Observation(*row) if row else None

    def report_of(self, sample: bytes) -> Observation | None:
        query = f"{_SELECT} WHERE sample = ? AND role = 'reports'"
        row = self._database.execute(query, (sample,)).fetchone()
        return Observation(*row) if row else None

    def put(self, observation: Observation) -> None:
        self._database.execute(_INSERT, astuple(observation)[:_STORED])

    def delete(self, observations: Iterable[Observation]) -> None:
        query = "DELETE FROM observations WHERE sample = ? AND user = ?"
        self._database.executemany(query, [(each.sample, each.user) for each in observations])
