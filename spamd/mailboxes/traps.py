"""Which folders under `training.spam` are spam though they are not Junk by their name."""

import glob
import os
from pathlib import Path

from spamd.config.mailboxes import MAIL_DIRECTORIES
from spamd.mailboxes.layout import Found, is_named_after_user, maildirs_above
from spamd.mailboxes.names import INBOX_NAMES, LIKE_JUNK, FolderNames, levels_on_disk
from spamd.mailboxes.paths import real_pattern

_INBOX_NAMES = INBOX_NAMES | {"cur", "new"}


def is_named_as_spam(found: Found, pattern: str, names: FolderNames) -> bool:
    """In somebody's mail, only what is spelt out is spam: a folder, or the user of a spam trap."""
    if not (mailbox := _mailbox_around(found)):
        return True
    spelt, depth = real_pattern(pattern).split("/"), mailbox.count("/") + 1
    to_mailbox, inside = spelt[:depth], spelt[depth:]
    if inside and glob.has_magic(inside[0]):
        return LIKE_JUNK.search(inside[0]) is not None or _is_in_junk(found, mailbox, names)
    if inside and inside[0].lower() not in _INBOX_NAMES:
        return True
    if len(to_mailbox) < depth:
        return False
    # A wildcard may stand for the domain of a trap, but not for its user.
    user, _, domain = found.user.partition("@")
    domain_folder = mailbox[: mailbox.lower().find(f"/{domain}/") + 1 + len(domain)]
    is_spelt_out = (
        domain and user in map(str.lower, to_mailbox) and not is_named_after_user(domain_folder)
    )
    return bool(is_spelt_out) or not any(map(glob.has_magic, to_mailbox))


def _is_in_junk(found: Found, mailbox: str, names: FolderNames) -> bool:
    inside = os.path.relpath(found.path, mailbox).split("/")
    return names.kind([level for name in inside for level in levels_on_disk(name)]) == "junk"


def _mailbox_around(found: Found) -> str | None:
    """The top of somebody's mail, if the folder lies in that. None for an archive of files."""
    place = Path(found.path)
    if maildirs := maildirs_above(place / "cur"):
        return str(maildirs[-1])
    if found.files is None:
        return found.path
    if found.files and is_named_after_user(found.files[0]):
        return found.files[0]
    if any(os.path.basename(file).lower() in _INBOX_NAMES for file in found.files):
        return found.path if place.is_dir() else str(place.parent)
    for each in (place, *place.parents):
        if each.name.lower() in MAIL_DIRECTORIES or is_named_after_user(str(each)):
            return str(each)
    return None
