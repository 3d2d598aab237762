"""One stored copy of a message: which message it is, and what its delivery added."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar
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
from spamd.mail.outline import outline
from spamd.parallel.tasks import in_groups, in_parallel
from spamd.training.store.samples import pack

Item = TypeVar("Item")

MAILINGS = 1 << 63
_NETWORK_BYTES = {4: 2, 6: 4}
"""A large sender's servers lie in one such network."""
_NUMBERS = re.compile(r"\d+")


class Copy(Struct, frozen=True, gc=False):
    """All that is stored of it. Any process can work that out, as it needs no store."""

    id: bytes
    is_subject_encoded: bool
    """If so, the store may know it under another id."""
    packed_outline: bytes
    sender: int
    mailing: int
    delivery: Delivery
    delivery_hash: int
    verdict: StoredVerdict
    arrived: float | None
    origin: int
    """A hash of who handed it to the site. Unlike From, a forger cannot choose that."""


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


def _origin(delivery: Delivery) -> int:
    hop = delivery.outside_hop()
    if not (hop and hop.client):
        return 0
    network = hop.client.packed[: _NETWORK_BYTES[hop.client.version]]
    return _hash(organisation_of(hop.client_name) or network.hex())


class CopyReader(Struct, frozen=True):
    scan_limit: int
    recipe: Recipe
    known_id: Callable[[bytes], bytes]
    """Of a message that was stored or forgotten when its subject was decoded in another way."""

    def read(self, raw: bytes, *, unwrap: bool = True) -> Copy:
        return self.as_known(self._read(raw, unwrap))

    def as_known(self, copy: Copy) -> Copy:
        return replace(copy, id=self.known_id(copy.id)) if copy.is_subject_encoded else copy

    def form(self, raw: bytes) -> Canonical:
        return self._unwrapped(raw, read_delivery(raw), unwrap=True)[0]

    def read_ahead(
        self, items: Iterable[Item], raw_of: Callable[[Item], bytes]
    ) -> Iterator[tuple[Item, Copy | None]]:
        """On all cores. Each copy has yet to pass `as_known`. None stands for a fault."""
        waiting: deque[list[Item]] = deque()

        def tasks() -> Iterator[list[bytes]]:
            for group in in_groups(items, lambda item: len(raw_of(item))):
                waiting.append(group)
                yield list(map(raw_of, group))

        for copies in in_parallel(lambda raws: list(map(self._attempt, raws)), tasks()):
            yield from zip(waiting.popleft(), copies, strict=True)

    def _attempt(self, raw: bytes) -> Copy | None:
        try:
            return self._read(raw, unwrap=True)
        except Exception:  # the caller reads it again, and names the fault
            return None

    def _read(self, raw: bytes, unwrap: bool) -> Copy:
        delivery = read_delivery(raw)
        form, was_wrapped = self._unwrapped(raw, delivery, unwrap)
        content_id = replace(form, subject=self.recipe.subject(form.subject)).content_id()
        sender, mailing = sender_and_mailing(form.fields, form.subject, content_id.hex())
        verdict = delivery.verdict()
        return Copy(
            id=content_id,
            is_subject_encoded=form.is_subject_encoded,
            packed_outline=pack(outline(form)),
            sender=sender,
            mailing=mailing,
            delivery=delivery,
            delivery_hash=crc32(b"".join(b"".join(delivery.received()).split())),
            verdict="foreign-spam" if was_wrapped and verdict == "none" else verdict,
            arrived=delivery.arrived(),
            origin=_origin(delivery),
        )

    def _unwrapped(self, raw: bytes, delivery: Delivery, unwrap: bool) -> tuple[Canonical, bool]:
        """The original's own headers are anybody's word, so the wrapper's delivery stays."""
        form = canonical(raw, self.scan_limit)
        # A wrapper that has passed us is what we scored, and may be a spammer's own work.
        original = spamassassin_original(form) if unwrap and not delivery.has_passed_us() else None
        return (canonical(original, self.scan_limit), True) if original else (form, False)
