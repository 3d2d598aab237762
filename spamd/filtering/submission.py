"""A message as a listener hands it in."""

from msgspec import Struct

from spamd.config.settings import Listener


class Envelope(Struct, frozen=True, gc=False):
    """For policy and the log only. It never affects a score."""

    queue_id: str = ""
    client_name: str = ""
    client_address: str = ""
    login: str = ""
    sender: str = ""
    recipients: tuple[str, ...] = ()
    is_local: bool = False
    """Whether it was submitted with sendmail(1)."""
    is_relayed: bool = False
    """Whether the client is only our own mail server, which has not said where it got the mail."""
    has_more_recipients: bool = False
    """Than were kept."""


class Submission(Struct, frozen=True, gc=False):
    raw: bytes
    envelope: Envelope
    deletions: int = 0
    """How many copies of our headers the mail server would have to delete, one by one."""
    listener: Listener = "milter"
    wants_report: bool = False

    def __repr__(self) -> str:
        """The event loop logs the arguments of a callback that fails."""
        return f"Submission({len(self.raw)} bytes)"
