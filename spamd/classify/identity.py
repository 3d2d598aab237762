"""Who a message says it is from, where it links to, and whether those agree."""

import re
from array import array
from functools import lru_cache
from zlib import crc32

import numpy as np

from spamd.classify.table import IDENTITY, Slots
from spamd.mail.headers import Field

_ADDRESS_DOMAIN = re.compile(rb"@([\w.\x80-\xff-]{1,253})")
_SIGNING_DOMAIN = re.compile(rb"(?:^|;)\s*+d\s*+=\s*+([\w.-]{1,253})")
_DOMAIN_IN = {
    b"from": _ADDRESS_DOMAIN,
    b"reply-to": _ADDRESS_DOMAIN,
    b"message-id": _ADDRESS_DOMAIN,
    b"dkim-signature": _SIGNING_DOMAIN,
}
_SECOND_LEVEL = frozenset(b"ac co com edu go gob gov ne net or org".split())
_MAX_LABELS = 4
_MASK = len(IDENTITY) - 1  # the region starts at slot 0
_SLOT_BYTES = 4


def identity_slots(bases: Slots, fields: list[list[Field]], link_hosts: list[list[str]]) -> Slots:
    """The slots of each message's domains, each added to its base."""
    packed = list(map(_packed_slots, fields, link_hosts))
    counts = [len(slots) // _SLOT_BYTES for slots in packed]
    return np.frombuffer(b"".join(packed), np.uint32) + bases.repeat(counts)


def _packed_slots(fields: list[Field], link_hosts: list[str]) -> bytes:
    """As bytes, which join far faster than short arrays do."""
    claims = []
    sender = b""
    for name, value in fields:
        if name in _DOMAIN_IN:
            found = _DOMAIN_IN[name].findall(value)
            # The last one: a display name may pose as an address in front of the real one.
            domain = found[-1].lower() if found else b""
            if name == b"from":
                sender = domain
            else:
                claims.append((name, domain))
    claims.append((b"from", sender))
    claims += [(b"link", host.encode()) for host in link_hosts]
    organisation = _domain(b"from", sender)[0]
    slots = []
    for claim in claims:
        owner, if_same, if_other = _domain(*claim)
        slots.append(if_same if owner == organisation else if_other)
    return b"".join(slots)


@lru_cache(maxsize=1024)
def _domain(role: bytes, domain: bytes) -> tuple[bytes, bytes, bytes]:
    """Its organisation; and its slots if that is the sender's too, and if not."""
    labels = domain.split(b".")[-_MAX_LABELS:]
    if labels[-1].isdigit():
        owner, suffixes = domain, [domain, b"@ip"]
    else:
        suffixes = [b".".join(labels[n:]) for n in range(len(labels))]
        under_country = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _SECOND_LEVEL
        owner = suffixes[-3 if under_country else -2 :][0]
    seed = crc32(role + b"@")
    slots = array("I", [crc32(s, seed) & _MASK for s in (b"=", *suffixes, b"!")])
    return owner, slots[:-1].tobytes(), slots[1:].tobytes()
