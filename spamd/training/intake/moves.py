"""Tell a user's move from what only looks like one."""

from msgspec.structs import replace

from spamd.training.store.observations import Observation


def after_arrival(old: Observation | None, new: Observation, *, may_be_move: bool) -> Observation:
    """What holds once a message has turned up on one side of a mailbox, and was not there before.

    `may_be_move` is false where that side has not been read before, so that the message may have
    lain there all along.
    """
    if old is None or new.role == "given":
        return new
    if new.role == "collected":
        return old
    if old.is_spam == new.is_spam and new.role != "reports":
        # Back from Trash, say; or the stored copy of what was collected, which says more.
        return replace(old, left_at=None) if old.role != "collected" else new
    if new.role != "reports" and (old.since == new.since or not may_be_move):
        # It lies on both sides. The copy in Junk was put there, and the other just stayed.
        return replace(new, was_filed=None) if new.is_spam else old
    if new.role != "reports" and _was_sent_again(old, new):
        return old
    return replace(new, was_moved=True, was_filed=old.was_filed)


def _was_sent_again(old: Observation, new: Observation) -> bool:
    """Or a spammer could undo a report by sending the same bytes once more."""
    needed_no_user = not new.is_spam or new.verdict == "spam"
    return needed_no_user and new.delivery != old.delivery and new.arrived > old.since
