"""What a mailbox says about a message, besides its bytes. Each mark is one bit."""

from collections.abc import Iterable

READ = 1
JUNK = 2
NOT_JUNK = 4
FILED = 8
"""Our Sieve rule has filed it into Junk. The keyword stays on it when it is moved."""
IN_INBOX = 16
"""It lies in the inbox itself, or in a folder such as "Not spam"."""

KEYWORDS = {
    "$junk": JUNK,
    "junk": JUNK,
    "$notjunk": NOT_JUNK,
    "notjunk": NOT_JUNK,
    "nonjunk": NOT_JUNK,
    "spamdfiled": FILED,
}


def combined(marks: Iterable[int]) -> int:
    return sum(set(marks))
