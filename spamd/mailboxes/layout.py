"""Find the folders below a path: Maildirs in both layouts, mboxes, and plain folders."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from spamd.config.mailboxes import MAIL_DIRECTORIES, is_domain, owner_of
from spamd.mailboxes.names import INBOX_NAMES, FolderNames, Kind, levels_on_disk
from spamd.mailboxes.paths import (
    MAILDIR_OWN,
    MAX_FOLDER_DEPTH,
    SYMLINK,
    TOO_DEEP,
    OnSkip,
    Skip,
    os_skip,
)

_MESSAGE_FILE = re.compile(r"(?i)\.(?:eml|txt)$|\d{5}")  # such as spam-00017, which is no mbox
_DBOX = "a dbox store, which only Dovecot can read; use IMAP"
NOT_MAILBOXES = (".msf", ".lock")  # Thunderbird's, and an mbox's dot lock
_OF_USERS = ("/var/mail", "/var/spool/mail", "/home")
_OF_USERS_OR_DOMAINS = ("/vmail", "/vhosts")
_DOVECOT_ROOT = "dovecot-uidvalidity"  # only at the top of a user's mail
_MAY_BE_A_USER = "is left out for its name; if it is a user's inbox, and holds ham, name it"


class Found(Struct, frozen=True):
    path: str
    user: str
    kind: Kind
    """By its name, seen from the path that was searched, which itself is "kept"."""
    files: list[str] | None
    """None for a Maildir."""


class Search(Struct, frozen=True):
    names: FolderNames
    on_skip: OnSkip

    def below(self, path: str) -> Iterator[Found]:
        """The folder at this real path, and its subfolders."""
        user = self.user_of(path)
        if not os.path.isdir(path):
            yield Found(path, user, "kept", [path])
            return
        parent, name = os.path.split(path)
        if name in ("cur", "new") and is_maildir(parent):
            yield Found(parent, user, "kept", None)
            return
        yield from self._walk(path, user, [], 0)
        if name.startswith(".") and name.lower() not in MAIL_DIRECTORIES:
            for entry in self._entries(parent):  # Maildir++ keeps subfolders beside their parent
                if entry.name.startswith(f"{name}.") and entry.is_dir(follow_symlinks=False):
                    yield from self._walk(
                        entry.path, user, levels_on_disk(entry.name[len(name) :]), 1
                    )

    def is_mailbox(self, path: str) -> bool:
        """Whether this is all of somebody's mail, and not a folder in it."""
        name = os.path.basename(path)
        if name.lower() in MAIL_DIRECTORIES:
            return True
        return name[0] != "." and is_maildir(path) and not maildirs_above(Path(path))

    def kind_by_name(self, path: str, levels_above: list[str]) -> Kind:
        """A user may be called notes or bin. One called spam is more likely a trap."""
        own = levels_on_disk(os.path.basename(path))
        kind = self.names.kind(levels_above + own)
        if kind == "kept" or not is_named_after_user(path):
            return kind
        if self.names.kind(own) == "junk":
            self.on_skip(Skip(path, _MAY_BE_A_USER))
            return "ignored"
        return "kept"

    def is_inbox(self, path: str) -> bool:
        """For a Maildir, an mbox, or a folder of message files."""
        above, name = os.path.split(path)
        if name.lower() in INBOX_NAMES or self.names.kind(levels_on_disk(name)) == "not-junk":
            return True
        if not is_maildir(path):
            return is_named_after_user(path)
        return self.is_mailbox(path) and not os.path.exists(f"{above}/INBOX")

    def user_of(self, path: str) -> str:
        """The owner of the mailbox that this folder or file is in."""
        folder = Path(path)
        roots = maildirs_above(folder)
        name = folder.name.lower()
        if not roots and name not in MAIL_DIRECTORIES:
            is_special = self.names.kind(levels_on_disk(name)) != "kept" or name in INBOX_NAMES
            is_folder = (is_special and not is_named_after_user(path)) or name.startswith(".")
            roots = [folder.parent] if is_folder else []
        return owner_of(str(roots[-1] if roots else folder))

    def _walk(self, path: str, user: str, levels: list[str], depth: int) -> Iterator[Found]:
        entries = self._entries(path)
        names = {entry.name for entry in entries}
        if "dbox-Mails" in names or {"storage", "mailboxes"} <= names:
            self.on_skip(Skip(path, _DBOX, is_failure=True))
            return
        kind = self.names.kind(levels)
        if is_maildir(path):
            user = self.user_of(path)
            yield Found(path, user, kind, None)
            entries = [entry for entry in entries if not MAILDIR_OWN.fullmatch(entry.name)]
        else:
            yield from self._loose(path, user, levels, [e for e in entries if not e.is_dir()])
        for entry in entries:
            if entry.is_dir() and (entry.name[0] != "." or is_maildir(entry.path)):
                yield from self._descend(entry, user, levels, depth)

    def _descend(
        self, entry: os.DirEntry[str], user: str, levels: list[str], depth: int
    ) -> Iterator[Found]:
        if entry.is_symlink():
            self.on_skip(Skip(entry.path, SYMLINK))
        elif depth >= MAX_FOLDER_DEPTH:
            self.on_skip(Skip(entry.path, TOO_DEEP))
        else:
            own = levels + levels_on_disk(entry.name)
            is_root = is_named_after_user(entry.path) or self.is_mailbox(entry.path)
            if is_root and self.kind_by_name(entry.path, levels) == "kept":
                own = []
            elif is_named_after_user(entry.path):
                return
            yield from self._walk(entry.path, user, own, depth + 1)

    def _loose(
        self, path: str, user: str, levels: list[str], entries: list[os.DirEntry[str]]
    ) -> Iterator[Found]:
        """An mbox with a name such as Junk is a folder of its own."""
        kind = self.names.kind(levels)
        files = []
        for entry in entries:
            if entry.name[0] == "." or entry.name.endswith(NOT_MAILBOXES):
                continue
            is_message = _MESSAGE_FILE.search(entry.name)
            own = kind if is_message else self.kind_by_name(entry.path, levels)
            if own == kind:
                files.append(entry.path)
            else:
                yield Found(entry.path, user, own, [entry.path])
        yield Found(path, user, kind, files)

    def _entries(self, path: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(path) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            self.on_skip(os_skip(path, error))
            return []


def is_named_after_user(path: str) -> bool:
    """Whether this lies among the mailboxes of a domain or a host, and not among one's folders."""
    place = Path(path)
    above = place.parent
    if place.name.startswith(".") or maildirs_above(place):
        return False
    if os.path.exists(place / _DOVECOT_ROOT) or str(above).endswith(_OF_USERS):
        return True
    if str(above).endswith(_OF_USERS_OR_DOMAINS):
        return not is_domain(place.name)
    is_users_own = is_domain(above.parent.name) or str(above.parent).endswith("/home")  # john.doe
    return is_domain(above.name) and not is_users_own and not os.path.exists(above / "INBOX")


def maildirs_above(folder: Path) -> list[Path]:
    return [parent for parent in folder.parents if os.path.isdir(parent / "cur")]


def is_maildir(path: str) -> bool:
    return os.path.isdir(f"{path}/cur") or os.path.isdir(f"{path}/new")
