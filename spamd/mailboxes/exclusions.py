"""Which folders and users a list of patterns and addresses covers."""

import os
from collections.abc import Collection
from fnmatch import fnmatchcase

from spamd.config.mailboxes import imap_source
from spamd.config.recipients import excluded_addresses, is_excluded
from spamd.mailboxes.folder import Origin
from spamd.mailboxes.paths import real_pattern


class Exclusions:
    def __init__(self, entries: Collection[str]) -> None:
        self._addresses = excluded_addresses(entries)
        self._patterns = [location_of(entry) for entry in entries if "/" in entry]

    def cover_user(self, user: str) -> bool:
        return is_excluded(user, self._addresses)

    def cover(self, origin: Origin) -> bool:
        within = (is_within(origin.location, pattern) for pattern in self._patterns)
        return self.cover_user(origin.user) or any(within)


def location_of(source: str) -> str:
    """A path, pattern or URL, spelt as the locations of its folders are."""
    if imap := imap_source(source):
        return f"{imap[0].url}/{imap[1]}".rstrip("/")
    return real_pattern(os.path.abspath(source))


def is_within(location: str, pattern: str) -> bool:
    """Whether the folder is one that the pattern matches, or lies below one."""
    names, wanted = location.split("/"), pattern.rstrip("/").split("/")
    return len(names) >= len(wanted) and all(map(_matches, names, wanted))


def _matches(name: str, pattern: str) -> bool:
    # Maildir++ keeps .Lists.Old beside .Lists.
    is_below = pattern.startswith(".") and fnmatchcase(name, f"{pattern}.*")
    return is_below or name == pattern or fnmatchcase(name, pattern)
