"""Who a message says it is from, where it links to, and whether those agree."""

import re
from array import array
from contextlib import suppress
from functools import cache, lru_cache
from zlib import crc32

import cython
from cython import long, uchar
from msgspec import Struct
from publicsuffixlist import PublicSuffixList

from spamd.classify.folding import folded_text
from spamd.classify.table import IDENTITY, LINKS, Slots
from spamd.classify.view import View
from spamd.mail.budget import Budget
from spamd.mail.links import one_spelling

_SIGNING_DOMAIN = re.compile(rb";\s*+d\s*+=\s*+([\w.-]{1,253})")
_NAMED_DOMAIN = re.compile(r"(?<![\w.-])(?>[a-z0-9-]{1,63}+\.){1,4}+[a-z]{2,24}+(?![\w@-])")
_RESULT = re.compile(rb"\s*+(spf|dkim|dmarc|arc|iprev)\s*+=\s*+([a-z]{1,10})")
_RESULT_DOMAIN = re.compile(
    rb"(?:header\.(?:d|i|from)|smtp\.mailfrom)=\"?(?:[^\s@]*+@)?([\w.-]{1,253})"
)
_MAX_LABELS = 4
_MAX_LABEL_CHARS = 63
_MAX_DOMAIN_BYTES = cython.declare(long, 253)
_LINK = b"link"


class Claim(Struct, frozen=True, gc=False):
    """A domain in one role, such as that of the sender or of a link."""

    role: bytes
    domain: bytes
    organisation: bytes
    suffixes: list[bytes]
    slots: Slots
    """One for being the sender's organisation, one for each suffix, and one for being another."""


class Identity(Struct, frozen=True, gc=False):
    sender: bytes
    """The organisation of From."""
    of_headers: list[Claim]
    of_links: list[Claim]


def identity_of(view: View) -> Identity:
    claims = []
    sender = b""
    name: bytes
    for name, value in view.fields:
        if name == b"from":
            sender = _last_address_domain(value)
        elif name in (b"reply-to", b"message-id"):
            claims.append(_claim(name, _last_address_domain(value)))
        elif name == b"dkim-signature":
            found = _SIGNING_DOMAIN.findall(b";" + value)
            claims.append(_claim(name, found[-1].lower() if found else b""))
    own = _claim(b"from", sender)
    claims.append(own)
    display_name = view.sender.rpartition("<")[0]
    if not display_name.isascii() or "." in display_name:
        posed = _NAMED_DOMAIN.findall(folded_text(display_name[:200]))
        claims += [_claim(b"display name", domain.encode()) for domain in posed]
    if view.authentication:
        claims += _results(view.authentication)
    links = [_claim(_LINK, host.encode()) for host in view.link_hosts or [""]]
    return Identity(own.organisation, claims, links)


def claim_slots(claims: list[Claim], sender: bytes) -> Slots:
    slots = array("I")
    for claim in claims:
        slots += claim.slots[:-1] if claim.organisation == sender else claim.slots[1:]
    return slots


def claim_phrases(claims: list[Claim]) -> list[tuple[str, int]]:
    """Each with the number of its slots."""
    return [(_phrase(claim), len(claim.slots) - 1) for claim in claims]


def claim_names(claims: list[Claim], sender: bytes) -> list[str]:
    """What each of their slots stands for."""
    found = []
    for claim in claims:
        names = [_shown(suffix) for suffix in claim.suffixes]
        if claim.role == _LINK and not claim.domain:
            names = ["none"]
        if claim.organisation != sender:
            names.append("none of the sender's own")
        else:
            names.insert(0, "any sender" if claim.role == b"from" else "the sender's own domain")
        found += [f"{claim.role.decode()}: {name}" for name in names]
    return found


@lru_cache(maxsize=8192)
def organisation_of(domain: str) -> str:
    """The part that its owner has registered: example.co.uk, of mail.example.co.uk."""
    # Encoding the list's international names instead would take five times as long as loading it.
    spelt = ".".join(map(_in_unicode, domain.split("."))) if "xn--" in domain else domain
    own = public_suffixes().privatesuffix(spelt)
    if not own:
        return domain
    return ".".join(domain.rstrip(".").split(".")[-1 - own.count(".") :]).lower()


@cache
def public_suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_encoded_idn=False)


def _in_unicode(label: str) -> str:
    if label.startswith("xn--") and len(label) <= _MAX_LABEL_CHARS:
        with suppress(UnicodeError):
            return label[4:].encode().decode("punycode")
    return label


def _phrase(claim: Claim) -> str:
    if claim.role == _LINK and not claim.domain:
        return "no links"
    return f"{claim.role.decode()}: {_shown(claim.suffixes[0])}"


def _shown(suffix: bytes) -> str:
    return suffix.decode(errors="replace").replace("@ip", "an IP address") or "no domain"


@cython.cfunc
def _last_address_domain(value: bytes) -> bytes:
    """The last one: a display name may pose as an address in front of the real one."""
    start: long = len(value)
    while start > 0 and not (value[start - 1] == ord("@") and _is_in_domain(value, start)):
        start -= 1
    end: long = start
    while start > 0 and end - start < _MAX_DOMAIN_BYTES and _is_in_domain(value, end):
        end += 1
    return value[start:end].lower()


@cython.cfunc
def _is_in_domain(value: bytes, at: long) -> cython.bint:
    byte: uchar = value[at] if at < len(value) else 0
    return ord("a") <= byte | 0x20 <= ord("z") or byte in b"0123456789._-" or byte >= 0x80


def _results(results: bytes) -> list[Claim]:
    claims = []
    for clause in results.split(b";"):
        if result := _RESULT.match(clause):
            domain = _RESULT_DOMAIN.search(clause)
            claims.append(_claim(b"=".join(result.groups()), domain[1] if domain else b""))
    return claims


@lru_cache(maxsize=8192)
def _claim(role: bytes, domain: bytes) -> Claim:
    name = one_spelling(domain.decode(errors="replace"), Budget())
    labels = name.encode().split(b".")[-_MAX_LABELS:]
    if labels[-1].isdigit():
        organisation, suffixes = domain, [domain, b"@ip"]
    else:
        organisation = organisation_of(name).encode()
        suffixes = [b".".join(labels[n:]) for n in range(len(labels))]
    seed = crc32(role + b"@")
    region = LINKS if role == _LINK else IDENTITY
    start, size = region.start, len(region)
    slots = array("I", [start + crc32(each, seed) % size for each in (b"=", *suffixes, b"!")])
    return Claim(role, domain, organisation, suffixes, slots)
