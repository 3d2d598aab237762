"""The labels and acts that follow from the events, kept so that they need not all be derived anew.

Triggers note each sender whose events have changed as stale.
"""

import sqlite3
from collections.abc import Collection, Sequence
from itertools import starmap

from msgspec.structs import astuple

from spamd.state.record import SetAside
from spamd.training.events import SYSADMIN
from spamd.training.labels.rules import Act, Label

_PUT_LABEL = (
    f"INSERT OR REPLACE INTO labels VALUES ({', '.join('?' * len(Label.__struct_fields__))})"
)
_PUT_ACT = f"INSERT INTO acts VALUES ({', '.join('?' * len(Act.__struct_fields__))})"
_OF_SENDER = "sample IN (SELECT id FROM samples WHERE sender = ?)"
_MARK_STALE = "INSERT OR IGNORE INTO stale SELECT sender FROM samples"
_LEAST_DISPUTED_SENDERS = 10
_LEAST_DISPUTED_SHARE = 0.25


class Labels:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def all(self) -> list[Label]:
        """In order of sample: a shuffle that only the content decides."""
        return self._select("ORDER BY sample")

    def of_sender(self, sender: int) -> list[Label]:
        return self._select(f"WHERE {_OF_SENDER}", sender)

    def acts_on_sender(self, sender: int) -> list[Act]:
        """The latest first."""
        query = f"SELECT * FROM acts WHERE {_OF_SENDER} ORDER BY time DESC"
        return list(starmap(Act, self._database.execute(query, (sender,))))

    def acted_on(self, *, after_event: int = 0, since: float = 0) -> list[Label]:
        """The latest first."""
        return self._select(
            "WHERE act > 0 AND act > ? AND since >= ? ORDER BY act DESC", after_event, since
        )

    def some_sure(self, count: int, *, is_spam: bool) -> list[Label]:
        """Always the same ones, as far as they are still there."""
        condition = "is_spam = ? AND weight >= 0.5 AND (is_independent OR NOT is_spam)"
        return self._select(f"WHERE {condition} ORDER BY sample LIMIT ?", is_spam, count)

    def ham_of_same_sender(self, sample: bytes, count: int) -> list[Label]:
        same = "SELECT id FROM samples WHERE sender = (SELECT sender FROM samples WHERE id = ?)"
        condition = f"sample IN ({same}) AND NOT is_spam AND weight >= 0.5"
        return self._select(f"WHERE {condition} ORDER BY arrived DESC LIMIT ?", sample, count)

    def needing_rescoring(self) -> list[Label]:
        return self._select("WHERE needs_rescoring")

    def replace(self, sender: int, labels: Sequence[Label], acts: Sequence[Act]) -> set[bytes]:
        """Returns the samples that now lean the other way."""
        old = {each.sample: each for each in self.of_sender(sender)}
        changed = [each for each in labels if old.get(each.sample) != each]
        gone = old.keys() - {each.sample for each in labels}
        self._database.executemany("DELETE FROM labels WHERE sample = ?", zip(gone))
        self._database.executemany(_PUT_LABEL, map(astuple, changed))
        if old:
            self._database.execute(f"DELETE FROM acts WHERE {_OF_SENDER}", (sender,))
        self._database.executemany(_PUT_ACT, map(astuple, acts))
        return {
            each.sample
            for each in changed
            if each.basis != "unused"
            and (before := old.get(each.sample))
            and (before.is_spam != each.is_spam or before.basis == "unused")
        }

    def take_stale_senders(self) -> list[int]:
        rows = self._database.execute("DELETE FROM stale RETURNING sender").fetchall()
        return [sender for (sender,) in rows]

    def mark_all_stale(self) -> None:
        self._database.execute(_MARK_STALE)

    def mark_stale_if_due(self, *, arrived_before: float) -> None:
        due = "SELECT sample FROM labels WHERE basis = 'waiting' AND arrived <= ?"
        self._database.execute(f"{_MARK_STALE} WHERE id IN ({due})", (arrived_before,))

    def mark_stale_if_reported_by(self, users: Collection[str]) -> None:
        query = f"{_MARK_STALE} WHERE id IN (SELECT sample FROM acts WHERE user = ?)"
        self._database.executemany(query, zip(users))

    def users_at_odds(self) -> set[str]:
        """Those who report, as a habit, senders that others keep."""
        rows = self._database.execute(
            "SELECT user FROM acts WHERE is_spam AND user IN (SELECT user FROM acts CROSS JOIN "
            "samples ON id = sample WHERE is_disputed GROUP BY user "
            "HAVING count(DISTINCT sender) >= ?) GROUP BY user HAVING avg(is_disputed) >= ?",
            (_LEAST_DISPUTED_SENDERS, _LEAST_DISPUTED_SHARE),
        )
        return {user for (user,) in rows} - {SYSADMIN}

    def set_aside(self) -> list[SetAside]:
        rows = self._database.execute(
            "SELECT user, count(*), set_aside FROM acts WHERE set_aside != '' GROUP BY 1, 3"
        )
        return list(starmap(SetAside, rows))

    def counts(self) -> list[tuple[int, str, str, int]]:
        """Folder; spam, ham, waiting or unused; why it is unused; and how many."""
        return self._database.execute(
            "SELECT folder, iif(weight, iif(is_spam, 'spam', 'ham'), basis), reason, count(*) "
            "FROM labels GROUP BY 1, 2, 3"
        ).fetchall()

    def _select(self, clauses: str, *values: object) -> list[Label]:
        rows = self._database.execute(f"SELECT * FROM labels {clauses}", values)
        return [
            Label(sample, mailing, bool(is_spam), *rest) for sample, mailing, is_spam, *rest in rows
        ]
