"""Match a mail address against those that the settings name."""

import re
from collections.abc import Iterable, Set
from fnmatch import fnmatchcase


def excluded_addresses(entries: Iterable[str]) -> tuple[str, ...]:
    """Those entries of `training.exclude` that are no paths. @example.org is the whole domain."""
    return tuple(re.sub("^@", "*@", entry.lower()) for entry in entries if "/" not in entry)


def is_excluded(address: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in spellings(address))


def address_key(name: str) -> str:
    """An address in lower case, or a domain with an @ in front."""
    return name.lower() if "@" in name else f"@{name.lower()}"


def spellings(address: str) -> tuple[str, str, str]:
    """In lower case: as it is, without a +detail, and without its domain too."""
    local, at, domain = address.lower().partition("@")
    local = local.partition("+")[0] or local
    return address.lower(), local + at + domain, local


def is_among(address: str, mailboxes: Set[str]) -> bool:
    """A name without a domain matches in every domain."""
    return not mailboxes.isdisjoint(spellings(address))
