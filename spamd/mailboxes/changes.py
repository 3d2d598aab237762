"""Notice which folders have changed, without listing them.

Polling takes two `stat` calls a Maildir. Unlike inotify, it also works over NFS, and has no limit
on the number of folders.
"""

import glob
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from spamd.config.mailboxes import Account, imap_source
from spamd.config.training import Training
from spamd.mailboxes.disk import stamp_of
from spamd.mailboxes.folder import Folder, SourceError
from spamd.mailboxes.imap import Connections
from spamd.mailboxes.layout import NOT_MAILBOXES
from spamd.mailboxes.paths import Skip, expand
from spamd.mailboxes.plan import plan_folders, sources_by_role

_IMAP_SECONDS = 30
_AFTER_FAULT_SECONDS = 300
_IMAP_SLICE_SECONDS = 2
"""For all accounts in one poll, so that the folders on disk do not wait for them."""


class Changes:
    """Faults are passed over here. The trainer's regular runs name them."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self._on_disk = _only(training, None)
        self._folders: list[Folder] = []
        self._directories: dict[str, tuple[object, set[str]]] = {}
        """Those in which a new folder may appear, each with its stamp and the names in it."""
        self._stamps: dict[str, object] = {}
        self._unsettled: dict[str, object] = {}
        accounts = (imap[0] for imap in map(imap_source, training.sources) if imap)
        self._due = dict.fromkeys(accounts, 0.0)
        self._plan()
        self._stamps = {folder.origin.location: folder.stamp() for folder in self._folders}

    def poll(self, connections: Connections) -> list[Folder]:
        """The folders that have changed. They are given again until `settle` is called."""
        if sum(map(self._has_new_names, self._directories)):
            self._plan()
        self._unsettled = {}
        changed = [folder for folder in self._folders if self._has_changed(folder)]
        give_up = time.monotonic() + _IMAP_SLICE_SECONDS
        for account in sorted(self._due, key=self._due.__getitem__):
            if self._due[account] <= time.monotonic() < give_up:
                changed += self._poll_account(account, connections)
        return changed

    def settle(self) -> None:
        self._stamps |= self._unsettled

    def _has_changed(self, folder: Folder) -> bool:
        location, stamp = folder.origin.location, folder.stamp()
        if stamp == self._stamps.get(location):
            return False
        self._unsettled[location] = stamp
        return True

    def _poll_account(self, account: Account, connections: Connections) -> list[Folder]:
        faults: list[Skip] = []
        changed = []
        own = _only(self._training, account)
        for folder in plan_folders(own, connections, lambda *named: faults.append(named[-1])):
            with suppress(SourceError):
                changed += [folder] if self._has_changed(folder) else []
        self._due[account] = time.monotonic() + (_AFTER_FAULT_SECONDS if faults else _IMAP_SECONDS)
        return changed

    def _plan(self) -> None:
        """The directories are noted first, so that no folder can appear unnoticed in between."""
        parents = set(_parents_of_matches(self._on_disk))
        self._directories = {
            path: self._directories.get(path) or _look_at(path) for path in parents
        }
        self._folders = plan_folders(
            self._on_disk, Connections(self._training.imap), lambda *_: None
        )
        places = (folder.origin.location for folder in self._folders)
        for path in (each for each in places if not os.path.basename(each).startswith(".")):
            self._directories[path] = self._directories.get(path) or _look_at(path)

    def _has_new_names(self, path: str) -> bool:
        """Dovecot writes its own files beside the folders all the time."""
        stamp, names = self._directories[path]
        if stamp_of(path) == stamp:
            return False
        self._directories[path] = _look_at(path)
        return self._directories[path][1] != names


def _only(training: Training, account: Account | None) -> Training:
    """With the sources of that account; or, for None, with those on disk."""
    sources = {
        role: tuple(each for each in sources if (imap_source(each) or [None])[0] == account)
        for role, sources in sources_by_role(training).items()
    }
    return replace(training, **sources)


def _parents_of_matches(training: Training) -> Iterator[str]:
    """Each source's matches, and the directories that lead to them from its first wildcard."""
    patterns = set()
    for source in training.sources:
        pattern = source.rstrip("/")
        patterns.add(pattern)
        while glob.has_magic(pattern) or not os.path.exists(pattern):
            pattern = os.path.dirname(pattern) or "."
            patterns.add(pattern)
    for pattern in patterns:
        yield from filter(os.path.isdir, expand(pattern, lambda _: None))


def _look_at(path: str) -> tuple[object, set[str]]:
    stamp, names = stamp_of(path), []
    with suppress(OSError):
        names = os.listdir(path)
    passing = ("dovecot", "maildirsize", "subscriptions", ".imap")
    return stamp, {n for n in names if not (n.startswith(passing) or n.endswith(NOT_MAILBOXES))}
