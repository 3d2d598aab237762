"""What one user's events say about one message."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from spamd.mailboxes.marks import FILED, IN_INBOX, JUNK, NOT_JUNK, READ
from spamd.training.events import Event

Basis = Literal["given", "act", "sorted", "kept", "filed", "collected", "waiting", "unused"]
"""In order of rank. "sorted" is what lay in Junk before we came; "filed" is a filter's verdict."""
DELIBERATE: frozenset[Basis] = frozenset(("given", "act", "sorted"))

_MOVE_SECONDS = 600
"""Some clients move a message by copying it, and delete the original a little later."""


class Stance(Struct, gc=False):
    basis: Basis
    is_spam: bool
    event: Event
    """The one that decides."""
    copy: Event
    """The one that first showed this user's copy."""
    folder: int
    """Where it was last seen."""
    act: str = ""
    """What the user did, in words. Empty if nothing."""
    reason: str = ""
    """Why it is unused."""
    is_read: bool = False
    counts_from: float = 0.0

    def set_aside(self, reason: str) -> None:
        self.basis, self.reason = "unused", reason


def stance_of(
    events: Sequence[Event], now: float, grace: float, *, has_marking_client: bool
) -> Stance | None:
    """`has_marking_client` says that the user's mail client sets not-junk keywords by itself."""
    story = _Story(has_marking_client)
    for event in events:
        story.follow(event)
    return story.stance(now, grace)


class _Story:
    def __init__(self, has_marking_client: bool) -> None:
        self._has_marking_client = has_marking_client
        self._copy: Event | None = None
        self._act: tuple[Event, bool, str] | None = None
        self._marks = 0
        self._folder = 0
        self._junked: Event | None = None  # until it is rescued
        self._is_in_junk = False
        self._back_in_inbox: Event | None = None
        self._left_at: float | None = None

    def follow(self, event: Event) -> None:
        kind = event.kind
        if kind.startswith("left-"):
            self._leave(event)
            return
        is_first = not self._copy or self._copy.kind == "collected"
        if kind == "collected" and self._copy:
            return
        if is_first and kind != "marked":
            self._copy = event
        self._folder = event.folder
        if kind.startswith(("given-", "reported-")):
            label = kind.partition("-")[2]
            how = f"gave it to `train` as {label}" if kind[0] == "g" else f"reported it as {label}"
            self._act = event, label == "spam", how
        elif kind != "collected":
            self._find(event, is_first)

    def _find(self, event: Event, is_first: bool) -> None:
        copy = self._copy or event
        # Or a spammer could undo a report by sending the same bytes once more.
        is_same = event.kind == "marked" or event.delivery == (self._junked or copy).delivery
        gained, lost = event.marks & ~self._marks, self._marks & ~event.marks
        self._marks = event.marks
        if event.kind in ("junk", "dragged"):
            self._enter_junk(event, is_moved=is_same and event.time > copy.time)
        elif event.kind == "kept" and not self._junked:
            self._left_at = None
        is_in_inbox = (event.marks if event.kind == "kept" else gained) & IN_INBOX
        if is_in_inbox and is_same and (self._junked or (is_first and event.marks & FILED)):
            self._back_in_inbox = event
            self._rescue()
        if event.kind != "dragged" and (event.kind != "junk" or not self._act):
            self._mark(event, copy, gained, lost)

    def _enter_junk(self, event: Event, *, is_moved: bool) -> None:
        if event.kind == "dragged":
            self._act = event, True, "dragged it to the report folder"
        elif not self._junked and (is_moved or not event.is_flagged):
            self._act = event, True, "moved it to Junk"
        self._junked = self._junked or event
        self._is_in_junk, self._back_in_inbox, self._left_at = True, None, None

    def _leave(self, event: Event) -> None:
        if (event.kind != "left-kept") == bool(self._junked):
            self._left_at = event.arrived
        if event.kind != "left-kept":
            self._is_in_junk = False
            if self._back_in_inbox and event.time - self._back_in_inbox.time < _MOVE_SECONDS:
                self._rescue()

    def _rescue(self) -> None:
        if self._back_in_inbox and not self._is_in_junk:
            self._act = self._back_in_inbox, False, "moved it from Junk to the inbox"
            self._junked = self._back_in_inbox = None

    def _mark(self, event: Event, copy: Event, gained: int, lost: int) -> None:
        is_taken_for_spam = (self._act and self._act[1]) or (self._junked and event.kind != "junk")
        may_be_the_users = is_taken_for_spam or (copy.is_flagged and not self._has_marking_client)
        if gained & JUNK and (not self._is_in_junk or (self._act and not self._act[1])):
            self._act = event, True, "marked it as junk"
        elif gained & NOT_JUNK and may_be_the_users:
            self._act = event, False, "marked it as not junk"
        elif lost & JUNK and not self._junked and self._act and self._act[0].marks & JUNK:
            self._act = None if self._act[1] else self._act

    def stance(self, now: float, grace: float) -> Stance | None:
        if not (copy := self._copy):
            return None
        if self._act:
            event, is_spam, how = self._act
            is_sorted = event.is_founding and event.kind == "junk" and event.verdict == "none"
            basis: Basis = "sorted" if is_sorted else "act"
            basis = "given" if event.kind.startswith("given-") else basis
            return Stance(basis, is_spam, event, copy, self._folder, how)
        event = self._junked or copy
        basis = "filed" if self._junked else "collected" if copy.kind == "collected" else "kept"
        stance = Stance(basis, bool(self._junked), event, copy, self._folder)
        stance.is_read = bool(self._marks & READ)
        stance.counts_from = 0 if event.is_founding else event.arrived + grace
        if basis == "kept" and copy.is_flagged:
            stance.set_aside("a filter flagged it, and nobody has said whether rightly")
        elif self._left_at is not None and self._left_at < stance.counts_from:
            stance.set_aside("it was deleted or moved away during the grace period")
        elif now < stance.counts_from:
            stance.basis = "waiting"
        return stance
