"""What the trainer needs of a folder, wherever it lies."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from spamd.mailboxes.paths import Skip
from spamd.mailboxes.reading import Message

Role = Literal["collected", "ham", "spam", "reports", "told", "given"]
STAMP = b"\0"
"""In a key, this stands between a file's name and what changes when the file is rewritten."""


class SourceError(Exception):
    """A folder or an account cannot be read now; the message says why."""


class Origin(Struct, frozen=True):
    source: str
    """As the configuration or the command line has it."""
    role: Role
    location: str
    """The real path, or the URL."""
    user: str
    """Whose mailbox the folder is in."""


class Listed(Struct, frozen=True, gc=False):
    handle: str
    """Finds the message now."""
    marks: int


class Folder(Protocol):
    @property
    def origin(self) -> Origin: ...

    def stamp(self) -> object:
        """It is cheap, and differs from the last one whenever the listing may."""

    def listing(self) -> dict[bytes, Listed]:
        """Without deleted mail. A key still names a message once it has been read or flagged."""

    def arrivals(self, handles: Sequence[str]) -> dict[str, float]:
        """When the messages arrived, for those where that is known without reading them."""

    def read(self, handles: Sequence[str], max_bytes: int) -> Iterator[tuple[str, Message | Skip]]:
        """A handle may stand for any number of messages."""
