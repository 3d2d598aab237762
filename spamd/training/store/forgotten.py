"""What `spamd forget` has ruled out for good. Names and addresses are kept only as hashes."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Set
from contextlib import suppress
from typing import Literal

from spamd.config.recipients import spellings
from spamd.mail.delivery import addresses
from spamd.mail.message import read_outline
from spamd.mail.outline import Outline

Kind = Literal["message", "source", "user", "address"]
FORGOTTEN = "forgotten, until `spamd forget --undo`"


class Forgotten:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._values: dict[Kind, set[bytes]] = {
            kind: set() for kind in ("message", "source", "user", "address")
        }
        for kind, value in database.execute("SELECT kind, value FROM forgotten"):
            self._values[kind].add(value)

    def add(self, kind: Kind, name: str | bytes) -> None:
        value = _stored(kind, name)
        self._values[kind].add(value)
        self._database.execute("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", (kind, value))

    def remove(self, kind: Kind, name: str | bytes) -> bool:
        value = _stored(kind, name)
        self._values[kind].discard(value)
        query = "DELETE FROM forgotten WHERE kind = ? AND value = ?"
        return self._database.execute(query, (kind, value)).rowcount > 0

    def sources(self) -> list[str]:
        return sorted(map(os.fsdecode, self._values["source"]))

    def has_message(self, sample: bytes) -> bool:
        return sample in self._values["message"]

    def has_user(self, user: str) -> bool:
        """The system user info is not info@example.org, so the domain counts."""
        return self._has_any("user", spellings(user)[:2]) or self._has_address(user)

    def mailbox_of(self, address: str, users: Set[str]) -> str:
        """The user that an address stands for, be it one of these or a forgotten one.

        A system user's mailbox is named without a domain.
        """
        names = spellings(address)
        return next((name for name in names if name in users or self.has_user(name)), names[1])

    def _has_address(self, address: str) -> bool:
        return self._has_any("address", spellings(address))

    @property
    def has_addresses(self) -> bool:
        return bool(self._values["address"])

    def has_address_in(self, outline: Outline) -> bool:
        """In a header, the text or a link."""
        raw = (*(value for _, value in outline.fields), *(part.content for part in outline.parts))
        texts = [b"\n".join(raw).decode(errors="replace"), outline.subject]
        with suppress(Exception):  # the fit will skip and name it; its raw text is still searched
            texts.append(read_outline(outline).text)
        # In a link or a tracking address, ours stands after a "=", and its @ may be escaped.
        found = addresses("\n".join(texts).replace("%40", "@"))
        return any(map(self._has_address, {*found, *(each.rpartition("=")[2] for each in found)}))

    def _has_any(self, kind: Kind, names: Iterable[str]) -> bool:
        values = self._values[kind]
        return bool(values) and any(_stored(kind, name) in values for name in names)


def _stored(kind: Kind, name: str | bytes) -> bytes:
    value = os.fsencode(name)
    return hashlib.sha256(value).digest() if kind in ("user", "address") else value
