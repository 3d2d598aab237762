"""Turn the configured sources into the folders to read, each with one role."""

import glob
import os
from collections.abc import Callable, Iterator
from functools import partial

from spamd.config.mailboxes import Account, imap_source
from spamd.config.training import Training
from spamd.mailboxes.disk import LooseFiles, MaildirFolder
from spamd.mailboxes.exclusions import is_within, location_of
from spamd.mailboxes.folder import Folder, Origin, Role, SourceError
from spamd.mailboxes.imap import Connections, ImapFolder
from spamd.mailboxes.layout import (
    NOT_MAILBOXES,
    Found,
    Search,
    is_maildir,
    is_named_after_user,
)
from spamd.mailboxes.marks import IN_INBOX
from spamd.mailboxes.names import FolderNames, Kind, levels_on_disk
from spamd.mailboxes.paths import MAILDIR_OWN, Skip, expand
from spamd.mailboxes.traps import is_named_as_spam

_WANTED: dict[Role, tuple[Kind, ...]] = {
    "ham": ("kept", "not-junk"),
    "spam": ("kept", "junk"),
    "reports": ("kept", "junk"),  # a Sieve rule for everyone files flagged reports, too
}


def sources_by_role(training: Training) -> dict[Role, tuple[str, ...]]:
    """In order of precedence: a ham pattern often covers the others."""
    return {"reports": training.reports, "spam": training.spam, "ham": training.ham}


def plan_folders(
    training: Training, connections: Connections, on_skip: Callable[[Role, str, Skip], None]
) -> list[Folder]:
    """Ham comes first, so that a copy in Junk has the last word on a message that is in both."""
    names = FolderNames(training)
    report_places = [location_of(source) for source in training.reports]
    planned: dict[str, Folder] = {}
    for role, sources in sources_by_role(training).items():
        for source in sources:
            search = Search(names, partial(on_skip, role, source))
            if imap := imap_source(source):
                folders = _on_server(source, role, *imap, connections, search)
            else:
                folders = _on_disk(source, role, search, training)
            for folder in folders:
                location = folder.origin.location
                if role == "reports" or not any(is_within(location, p) for p in report_places):
                    planned.setdefault(location, folder)
    order = list(_WANTED)
    return sorted(planned.values(), key=lambda folder: order.index(folder.origin.role))


def _on_server(
    source: str, role: Role, account: Account, named: str, connections: Connections, search: Search
) -> Iterator[Folder]:
    try:
        folders = connections.folders(account)
    except SourceError as error:
        search.on_skip(Skip(location_of(source), str(error), is_failure=True))
        return
    for folder in folders:
        path = "/".join(folder.levels)
        if not named:
            is_wanted = folder.kind(search.names) in (
                ("junk",) if role == "spam" else _WANTED[role]
            )
        else:
            # The name may be written with slashes, or with the server's own delimiter.
            above = ["/".join(folder.levels[:n]) for n in range(1, len(folder.levels) + 1)]
            spellings = [
                name.lower() for each in above for name in (each, folder.name[: len(each)])
            ]
            is_wanted = named.lower() in spellings[-2:] or (
                named.lower() in spellings and folder.kind(search.names) in _WANTED[role]
            )
        if is_wanted:
            origin = Origin(source, role, f"{account.url}/{path}", account.owner)
            marks = IN_INBOX * folder.is_inbox(search.names)
            yield ImapFolder(origin, connections, account, folder.name, marks)


def _on_disk(source: str, role: Role, search: Search, training: Training) -> Iterator[Folder]:
    if role == "spam":
        found = _junk(source, search, training)
    else:
        found = [each for path in _matches(source, role, search) for each in search.below(path)]
    for each in found:
        if each.kind in _WANTED[role]:
            origin = Origin(source, role, each.path, each.user)
            marks = IN_INBOX * search.is_inbox(each.path)
            if each.files is None:
                yield MaildirFolder(origin, marks)
            else:
                own = {path: marks or IN_INBOX * search.is_inbox(path) for path in each.files}
                yield LooseFiles(origin, own)


def _matches(pattern: str, role: Role, search: Search) -> list[str]:
    """A name that is spelt out is read whatever it is. A final wildcard picks no Junk as ham."""
    paths = expand(pattern, search.on_skip)
    if not glob.has_magic(os.path.basename(pattern.rstrip("/"))):
        return paths
    return [
        path
        for path in paths
        if _may_hold_mail(path) and search.kind_by_name(path, []) in _WANTED[role]
    ]


def _may_hold_mail(path: str) -> bool:
    name = os.path.basename(path)
    if MAILDIR_OWN.fullmatch(name) and name not in ("cur", "new"):
        return is_named_after_user(path) and (is_maildir(path) or "." not in name)
    return not name.endswith(NOT_MAILBOXES) and (name[0] != "." or is_maildir(path))


def _junk(pattern: str, search: Search, training: Training) -> list[Found]:
    """Clients differ in what they call Junk, so in a Maildir one such name stands for all."""
    parent, name = os.path.split(pattern.rstrip("/"))
    is_junk = search.names.kind(levels_on_disk(name)) == "junk"
    found = [each for path in _matches(pattern, "spam", search) for each in search.below(path)]
    if is_junk:
        if len(levels_on_disk(name.removeprefix(".INBOX"))) > 1:  # one subfolder of Junk
            return found
        roots = filter(is_maildir, expand(parent, lambda _: None))
        quiet = Search(search.names, lambda _: None)  # the other folders are not our concern
        return found + [each for root in roots for each in quiet.below(root) if each.kind == "junk"]
    found = [
        each
        for each in found
        if each.kind == "junk" or is_named_as_spam(each, pattern, search.names)
    ]
    if name in ("cur", "new"):
        return found
    # What has a Junk folder, or is named as ham too, is somebody's whole mailbox.
    ham = [location_of(each) for each in training.ham]

    def is_ham_too(path: str) -> bool:
        covering = (each for each in ham if is_within(path, each))
        return any(
            search.is_mailbox(path) or each.count("/") == path.count("/") for each in covering
        )

    if any(each.kind == "junk" or is_ham_too(each.path) for each in found):
        return [each for each in found if each.kind == "junk"]
    return found
