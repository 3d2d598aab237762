"""Tell a user's move from what only looks like one."""

from msgspec.structs import replace

from spamd.mailboxes.folder import Role
from spamd.training.store.folders import Holdings
from spamd.training.store.observations import Observation


def is_arrival(role: Role, holdings: Holdings) -> bool:
    """Whether a new file brings a message to this side of a mailbox, and is not just a new name."""
    if role in holdings.leaving:
        return False
    return role not in holdings.staying or (role == "ham" and has_left_junk(holdings))


def has_left_junk(holdings: Holdings) -> bool:
    return "spam" in holdings.leaving and "spam" not in holdings.staying


def after_arrival(old: Observation | None, new: Observation, *, is_rescue: bool) -> Observation:
    """What holds now. `is_rescue` says that the copy which made it spam was taken from its place.

    Without that, a message in an inbox is a copy that stayed, or that a backup has brought back.
    """
    if old is None or new.role == "given":
        return new
    if new.role == "collected":
        return old
    moved = replace(new, was_moved=True, was_filed=old.was_filed)
    if new.role == "told":
        return moved
    if old.is_spam == new.is_spam and "reports" not in (old.role, new.role):
        # Back from Trash, say; or the stored copy of what was collected, which says more.
        return new if old.role == "collected" else replace(old, folder=new.folder, left_at=None)
    if new.role == "reports" or old.is_spam == new.is_spam:
        return moved
    if new.is_spam and old.since == new.since:  # found on both sides at once
        return replace(new, was_filed=None)
    return moved if (new.is_spam or is_rescue) and not _was_sent_again(old, new) else old


def _was_sent_again(old: Observation, new: Observation) -> bool:
    """Or a spammer could undo a report by sending the same bytes once more."""
    needed_no_user = not new.is_spam or new.verdict == "spam"
    return needed_no_user and new.delivery != old.delivery and new.arrived > old.since
