"""One stored copy of a message: which message it is, and what its delivery added."""

import re
from collections.abc import Callable
from ipaddress import ip_network
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from spamd.classify.identity import organisation_of
from spamd.classify.recipe import Recipe
from spamd.config.kinds import DAY
from spamd.mail.canonical import Canonical, canonical
from spamd.mail.delivery import Delivery, StoredVerdict, addresses, read_delivery, unix_time
from spamd.mail.enclosures import spamassassin_original
from spamd.mail.headers import Field

MAILINGS = 1 << 63
_PREFIXES = {4: 16, 6: 32}
"""A large sender's servers lie in one such network."""
_NUMBERS = re.compile(r"\d+")


class Copy(Struct, frozen=True):
    id: bytes
    form: Canonical
    delivery: Delivery
    was_wrapped: bool = False

    def verdict(self) -> StoredVerdict:
        found = self.delivery.verdict()
        return "foreign-spam" if self.was_wrapped and found == "none" else found

    def delivery_hash(self) -> int:
        return crc32(b"".join(b"".join(self.delivery.received()).split()))

    def origin(self) -> int:
        """A hash of who handed it to the site. Unlike From, a forger cannot choose that."""
        hop = self.delivery.outside_hop()
        if not (hop and hop.client):
            return 0
        network = ip_network((hop.client, _PREFIXES[hop.client.version]), strict=False)
        return _hash(organisation_of(hop.client_name) or str(network))


def sender_and_mailing(fields: list[Field], subject: str, unique: str) -> tuple[int, int]:
    """Hashes. A mailing is what one address sent on one day under one subject, numbers aside.

    Its copies differ by recipient, and some clients rewrite what they forward.
    """
    values = dict(fields)
    senders = addresses(values.get(b"from", b"")[:1000].decode(errors="replace"))
    sender = senders[-1] if senders else unique
    sent = unix_time(values.get(b"date", b""))
    topic = _NUMBERS.sub("0", subject.lower()) or unique
    return _hash(sender), _hash(f"{sender} {sent and sent // DAY} {topic}")


def _hash(text: str) -> int:
    return xxh3_64_intdigest(text.encode()) % MAILINGS


class CopyReader(Struct, frozen=True):
    scan_limit: int
    recipe: Recipe
    known_id: Callable[[bytes], bytes]
    """Of a message that was stored or forgotten when its subject was decoded in another way."""

    def read(self, raw: bytes, *, unwrap: bool = True) -> Copy:
        form, delivery = canonical(raw, self.scan_limit), read_delivery(raw)
        # A wrapper that has passed us is what we scored, and may be a spammer's own work.
        original = spamassassin_original(form) if unwrap and not delivery.has_passed_us() else None
        if original:  # its own headers are anybody's word, so the wrapper's delivery stays
            form = canonical(original, self.scan_limit)
        content_id = replace(form, subject=self.recipe.subject(form.subject)).content_id()
        if form.is_subject_encoded:
            content_id = self.known_id(content_id)
        return Copy(content_id, form, delivery, was_wrapped=bool(original))
