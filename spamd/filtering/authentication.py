"""Whether the site's own Authentication-Results vouch for an address."""

import re

from spamd.classify.view import own_results
from spamd.mail.message import Mail
from spamd.mail.outline import MAX_FIELD_BYTES

_IDENTITIES = {"dmarc": b"header.from", "dkim": b"header.d", "spf": b"smtp.mailfrom"}
_EQUALS = re.compile(rb" ?= ?")
_ADDRESS = rb"[\w.+=\x80-\xff-]++@[\w.-]++"
_NAME = rb'(?>"(?>\\.|[^"\\])*+"|[^"<>@,;:()\\])*+'
_ONE_MAILBOX = re.compile(rb"(%s)\s*+(?:\([^()<>@]*+\))?|%s<(%s)>" % (_ADDRESS, _NAME, _ADDRESS))
"""Stricter than a mail reader, so that no two programs could take another address from it."""


def author_of(mail: Mail) -> str:
    """The address in From. Empty unless there is exactly one."""
    values = [value for name, value in mail.fields if name == b"from"]
    is_whole = len(values) == 1 and len(values[0]) < MAX_FIELD_BYTES
    found = _ONE_MAILBOX.fullmatch(values[0].strip()) if is_whole else None
    return (found[1] or found[2]).decode(errors="replace") if found else ""


def has_passed(mail: Mail, server: str, method: str, address: str) -> bool:
    """Whether this method has passed for the very domain of the address."""
    domain = address.lower().rpartition("@")[2].encode()
    results = b" ".join(own_results(mail.authentication, server.lower()).split())
    if len(mail.authentication) >= MAX_FIELD_BYTES:  # cut short, perhaps within a longer domain
        results = results.rpartition(b";")[0]
    for result in _EQUALS.sub(b"=", results).split(b";"):
        outcome, *properties = result.split() or [b""]
        values = [each.partition(b"=") for each in properties]
        identities = [value for name, _, value in values if name == _IDENTITIES[method]]
        if outcome == f"{method}=pass".encode() and [
            each.rpartition(b"@")[2] for each in identities
        ] == [domain]:
            return True
    return False
