"""What has happened to a message. Intake records these, and labels follow from them alone."""

from typing import Literal

from msgspec import Struct

from spamd.mail.delivery import StoredVerdict

SYSADMIN = ""
"""The user of what is given on the command line."""

Kind = Literal[
    # A copy has turned up in a ham folder, in Junk, or in the report folder.
    "kept",
    "junk",
    "dragged",
    # The user's last copy in such folders has gone.
    "left-kept",
    "left-junk",
    "left-dragged",
    # A copy's marks have changed.
    "marked",
    # By a forward, an ARF report or `spamc -L`.
    "reported-spam",
    "reported-ham",
    # To `spamd train`.
    "given-spam",
    "given-ham",
    # By the daemon.
    "collected",
]


class Event(Struct, frozen=True, gc=False):
    sample: bytes
    user: str
    time: float
    """When it was noticed."""
    kind: Kind
    folder: int
    marks: int = 0
    verdict: StoredVerdict = "none"
    probability: float | None = None
    """The one that it was delivered with."""
    arrived: float = 0.0
    """For a copy that has gone: when it was last seen."""
    delivery: int = 0
    """A hash of the Received headers, which tells a moved message from one that was sent again."""
    origin: int = 0
    """A hash of the organisation or network that handed it to the site. 0 if that is not known."""
    is_founding: bool = False
    """Whether this was in the first reading of its source."""
    id: int = 0
    """The store numbers events in order."""

    @property
    def is_flagged(self) -> bool:
        return self.verdict in ("spam", "foreign-spam")
