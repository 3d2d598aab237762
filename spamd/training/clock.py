"""The trainer's time. Expiry cannot be undone, so a clock that jumps is not believed at once."""

from msgspec import Struct

from spamd.config.kinds import DAY

MAX_GAP_DAYS = 35
"""So a site may train once a month."""
TRIAL_DAYS = 7


class Clock(Struct, frozen=True):
    """As a run leaves it for the next."""

    now: float
    """The time that the run went by."""
    system: float
    """What the system's clock showed. It differs only while that is doubted."""
    doubted_since: float | None = None
    """By the system's clock."""


def advanced(last: Clock | None, system: float) -> Clock:
    """After a jump, time goes on from where it was, until the new time has held for a week."""
    if not last or _are_near(system, last.now):
        return Clock(system, system)
    if last.doubted_since is None or not _are_near(system, last.system):
        return Clock(last.now, system, doubted_since=system)
    if system - last.doubted_since >= TRIAL_DAYS * DAY:
        return Clock(system, system)
    return Clock(last.now + max(system - last.system, 0), system, last.doubted_since)


def doubt_text(clock: Clock) -> str:
    days = round((clock.system - clock.now) / DAY)
    return (
        f"it has jumped {abs(days):,} days {'ahead' if days > 0 else 'back'} since a run, and no "
        f"sample expires by that. Set it right; or, if it is right, wait {TRIAL_DAYS} days or run "
        "`spamd train --trust-clock`"
    )


def _are_near(one: float, other: float) -> bool:
    return abs(one - other) <= MAX_GAP_DAYS * DAY
