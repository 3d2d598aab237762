"""A message as a listener hands it in."""

from dataclasses import dataclass, field

from spamd.config.settings import Listener


@dataclass(frozen=True, slots=True)
class Envelope:
    """For policy and the log only. It never affects a score."""

    queue_id: str = ""
    client_name: str = ""
    client_address: str = ""
    helo: str = ""
    login: str = ""
    sender: str = ""
    recipients: tuple[str, ...] = ()
    is_local: bool = False
    """Whether it was submitted with sendmail(1)."""


@dataclass(frozen=True, slots=True)
class Submission:
    raw: bytes = field(repr=False)  # the event loop logs the arguments of a callback that fails
    envelope: Envelope
    deletions: int = 0
    """How many copies of our headers the mail server would have to delete, one by one."""
    listener: Listener = "milter"
    wants_report: bool = False
