"""Mail as Thunderbird, Google Takeout and Apple Mail save it.

A sender can write these programs' headers too. So they count only where the program itself would
have put them, and they only ever keep a message from being learnt.
"""

import csv
import re

from spamd.mail.charsets import decode_words
from spamd.mailboxes.names import FolderNames

_THUNDERBIRD_SEPARATOR = re.compile(rb"From (?:- |\r?\n)")
_MOZILLA_STATUS = re.compile(rb"^X-Mozilla-Status: ([0-9a-fA-F]{4})", re.MULTILINE)
_EXPUNGED = 0x0008
_TAKEOUT_SEPARATOR = re.compile(rb"From \d+@xxx ")
_GMAIL_LABELS = re.compile(
    rb"X-GM-THRID: \d+\r?\nX-Gmail-Labels:[ \t]*+(.*+(?>\n[ \t].*+)*+)", re.I
)
_EMLX_LENGTH = re.compile(rb"(\d{1,12}) *\r?\n(?=[!-9;-~]+:)")


def is_deleted_in_thunderbird(first_separator: bytes, header: bytes) -> bool:
    status = _THUNDERBIRD_SEPARATOR.match(first_separator) and _MOZILLA_STATUS.search(header)
    return bool(status and int(status[1], 16) & _EXPUNGED)


def emlx_bounds(head: bytes) -> tuple[int, int] | None:
    """Where the message starts, and its length. A property list follows it."""
    line = _EMLX_LENGTH.match(head)
    return (line.end(), int(line[1])) if line else None


def gmail_labels(separator: bytes, raw: bytes) -> list[str] | None:
    found = _TAKEOUT_SEPARATOR.match(separator) and _GMAIL_LABELS.match(raw, 0, 8192)
    return next(csv.reader([" ".join(decode_words(found[1]).split())])) if found else None


def objection_to(labels: list[str] | None, names: FolderNames, *, is_spam: bool) -> str | None:
    """Takeout's one mbox has all folders, so a message's own labels must agree with ours."""
    if labels is None:
        return None
    kinds = {names.kind(label.split("/")) for label in labels}
    if is_spam:
        return None if "junk" in kinds else "its Gmail labels do not say that it is spam"
    if "junk" in kinds:
        return "its Gmail labels say that it is spam"
    return (
        "its Gmail labels say that it is deleted, sent or a draft" if "ignored" in kinds else None
    )
