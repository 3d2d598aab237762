"""Who a message says it is from, where it links to, and whether those agree."""

import re
from array import array
from collections.abc import Iterator
from functools import cache, lru_cache
from zlib import crc32

import numpy as np
from publicsuffixlist import PublicSuffixList

from spamd.classify.folding import folded
from spamd.classify.table import IDENTITY, LINKS, Slots
from spamd.classify.view import View
from spamd.mail.budget import Budget
from spamd.mail.links import one_spelling

_ADDRESS_DOMAIN = re.compile(rb"@([\w.\x80-\xff-]{1,253})")
_SIGNING_DOMAIN = re.compile(rb"(?:^|;)\s*+d\s*+=\s*+([\w.-]{1,253})")
_NAMED_DOMAIN = re.compile(r"(?<![\w.-])(?>[a-z0-9-]{1,63}+\.){1,4}+[a-z]{2,24}+(?![\w@-])")
_RESULT = re.compile(rb"\s*+(spf|dkim|dmarc|arc|iprev)\s*+=\s*+([a-z]{1,10})")
_RESULT_DOMAIN = re.compile(
    rb"(?:header\.(?:d|i|from)|smtp\.mailfrom)=\"?(?:[^\s@]*+@)?([\w.-]{1,253})"
)
_DOMAIN_IN = {
    b"from": _ADDRESS_DOMAIN,
    b"reply-to": _ADDRESS_DOMAIN,
    b"message-id": _ADDRESS_DOMAIN,
    b"dkim-signature": _SIGNING_DOMAIN,
}
_MAX_LABELS = 4
_SLOT_BYTES = 4


def identity_slots(bases: Slots, views: list[View]) -> Slots:
    """The slots of each message's domains, each added to its base."""
    packed = list(map(_packed_slots, views))
    counts = [len(slots) // _SLOT_BYTES for slots in packed]
    return np.frombuffer(b"".join(packed), np.uint32) + bases.repeat(counts)


def named_identity_slots(view: View) -> Iterator[tuple[str, str, int]]:
    """The slots of one message, each with its domain and what the slot itself stands for."""
    claims, organisation = _claims(view)
    for role, domain in claims:
        owner, suffixes = _suffixes(domain)
        _, if_same, if_other = _domain(role, domain)
        names = [each.decode(errors="replace").replace("@ip", "an IP address") for each in suffixes]
        names = [name or "no domain" for name in names]
        phrase = f"{role.decode()}: {names[0]}"
        if role == b"link" and not domain:
            phrase, names = "no links", ["none"]
        if owner == organisation:
            same = "any sender" if role == b"from" else "the sender's own domain"
            names, slots = [same, *names], if_same
        else:
            names, slots = [*names, "none of the sender's own"], if_other
        for name, slot in zip(names, array("I", slots), strict=True):
            yield phrase, f"{role.decode()}: {name}", slot


def _packed_slots(view: View) -> bytes:
    """As bytes, which join far faster than short arrays do."""
    claims, organisation = _claims(view)
    slots = []
    for claim in claims:
        owner, if_same, if_other = _domain(*claim)
        slots.append(if_same if owner == organisation else if_other)
    return b"".join(slots)


def _claims(view: View) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """Each domain with its role, and the sender's organisation."""
    claims = []
    sender = b""
    for name, value in view.fields:
        if name in _DOMAIN_IN:
            found = _DOMAIN_IN[name].findall(value)
            # The last one: a display name may pose as an address in front of the real one.
            domain = found[-1].lower() if found else b""
            if name == b"from":
                sender = domain
            else:
                claims.append((name, domain))
    claims.append((b"from", sender))
    display_name = view.sender.rpartition("<")[0]
    if not display_name.isascii() or "." in display_name:
        posed = _NAMED_DOMAIN.findall(folded(display_name[:200]))
        claims += [(b"display name", domain.encode()) for domain in posed]
    if view.authentication:
        claims += _results(view.authentication)
    claims += [(b"link", host.encode()) for host in view.link_hosts or [""]]
    return claims, _domain(b"from", sender)[0]


@lru_cache(maxsize=8192)
def organisation_of(domain: str) -> str:
    """The part that its owner has registered: example.co.uk, of mail.example.co.uk."""
    return _public_suffixes(with_encoded="xn--" in domain).privatesuffix(domain) or domain


@cache
def _public_suffixes(*, with_encoded: bool) -> PublicSuffixList:
    """Encoding the list's international names takes most of the time of loading it."""
    return PublicSuffixList(accept_encoded_idn=with_encoded)


def _results(results: bytes) -> Iterator[tuple[bytes, bytes]]:
    for clause in results.split(b";"):
        if result := _RESULT.match(clause):
            domain = _RESULT_DOMAIN.search(clause)
            yield b"%s=%s" % result.groups(), domain[1] if domain else b""


@lru_cache(maxsize=8192)
def _domain(role: bytes, domain: bytes) -> tuple[bytes, bytes, bytes]:
    """Its organisation; and its slots if that is the sender's too, and if not."""
    owner, suffixes = _suffixes(domain)
    seed = crc32(role + b"@")
    region = LINKS if role == b"link" else IDENTITY
    slots = array("I", [region[crc32(s, seed) % len(region)] for s in (b"=", *suffixes, b"!")])
    return owner, slots[:-1].tobytes(), slots[1:].tobytes()


def _suffixes(domain: bytes) -> tuple[bytes, list[bytes]]:
    """Its organisation, and all its suffixes."""
    name = one_spelling(domain.decode(errors="replace"), Budget())
    labels = name.encode().split(b".")[-_MAX_LABELS:]
    if labels[-1].isdigit():
        return domain, [domain, b"@ip"]
    suffixes = [b".".join(labels[n:]) for n in range(len(labels))]
    return organisation_of(name).encode(), suffixes
