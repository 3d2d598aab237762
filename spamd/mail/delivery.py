"""What transport, delivery and filters wrote on a stored message: all that `canonical` drops."""

import email.utils
import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from spamd.mail.headers import Field, find_fields, skip_mbox_line
from spamd.mail.hops import Hop, read_hop

StoredVerdict = Literal["spam", "ham", "foreign-spam", "none"]
"""With "foreign-spam", another filter has flagged the message, and we have not."""

_MAX_VALUES = 100
_MAX_VALUE_BYTES = 2000
_RECEIVED = b"received"
_VERDICT = b"x-spam-verdict"
_PROBABILITY = b"x-spam-probability"
_DELIVERED_TO = b"delivered-to"
_ORIGINAL_TO = (b"x-original-to", b"envelope-to")
_ADDRESSEE = (b"to", b"cc")
_SENDER = (b"return-path", b"from")
_FOREIGN_FLAGS: dict[bytes, tuple[bytes, ...]] = {
    **dict.fromkeys((b"x-spam", b"x-spam-flag", b"x-spam-status"), (b"yes",)),
    **dict.fromkeys((b"x-bogosity", b"x-dspam-result"), (b"spam",)),
    **dict.fromkeys(
        (b"x-rspamd-action", b"x-recommended-action"),
        (b"add header", b"rewrite subject", b"reject"),
    ),
    b"x-spamd-result": (b"default: true",),
    b"x-ms-exchange-organization-scl": (b"5", b"6", b"7", b"8", b"9"),
}
"""What the value of each field begins with, if another filter has flagged the message."""
_NAMES = (
    _RECEIVED, _VERDICT, _PROBABILITY, _DELIVERED_TO, *_ORIGINAL_TO, *_ADDRESSEE, *_SENDER,
    *_FOREIGN_FLAGS,
)  # fmt: skip
_NUMBER = re.compile(rb"0\.\d{1,9}|1\.0+")
_ADDRESS = re.compile(r"(?<![\w.%+'=-])[\w.%+'=-]{1,100}+@[\w-]{1,63}+(?>\.[\w-]{1,63}+){0,20}+")
_MODEL = re.compile(rb"model=([0-9a-f]{1,32})")
_FOR = re.compile(rb"\sfor\s+(\S+)")


class Delivery(Struct, frozen=True):
    fields: list[Field]
    """Those of `_NAMES`, in order."""

    def verdict(self) -> StoredVerdict:
        ours = {value.partition(b";")[0].lower() for value in self._values(_VERDICT)}
        if b"spam" in ours:
            return "spam"
        for name, value in self.fields:
            if name in _FOREIGN_FLAGS and value.lower().startswith(_FOREIGN_FLAGS[name]):
                return "foreign-spam"
        return "ham" if b"ham" in ours else "none"

    def has_passed_us(self) -> bool:
        return any(self._values(_VERDICT))

    def probability(self) -> float | None:
        number = _NUMBER.fullmatch(self._first(_PROBABILITY))
        return float(number[0]) if number else None

    def model(self) -> str | None:
        """The id of the one that gave our verdict."""
        found = _MODEL.search(self._first(_VERDICT))
        return found[1].decode() if found else None

    def received(self) -> list[bytes]:
        """The latest first."""
        return self._values(_RECEIVED)

    def outside_hop(self) -> Hop | None:
        """The latest that took the mail from a client outside the site."""
        return next((hop for hop in map(read_hop, self._values(_RECEIVED)) if hop.is_outside), None)

    def sender(self) -> str:
        return next(iter(_addresses_in(self._values(*_SENDER))), "")

    def arrived(self) -> float | None:
        """By the latest Received header, in Unix time."""
        return unix_time(self._first(_RECEIVED).rpartition(b";")[2])

    def delivered_to(self) -> list[str]:
        """The addresses that the site's own server delivered it to, the final one first.

        Only what stands above the header of the hop that took the mail in is that server's word.
        """
        own, stamped = self, []
        for number, (name, value) in enumerate(self.fields):
            if name == _RECEIVED and not read_hop(value).is_final:
                own, stamped = Delivery(self.fields[:number]), _FOR.findall(value)
                break
        return _addresses_in([*own._values(_DELIVERED_TO), *own._values(*_ORIGINAL_TO), *stamped])

    def addressees(self) -> list[str]:
        return _addresses_in(self._values(*_ADDRESSEE))

    def _values(self, *names: bytes) -> list[bytes]:
        return [value for name, value in self.fields if name in names]

    def _first(self, name: bytes) -> bytes:
        values = self._values(name)
        return values[0] if values else b""


def read_delivery(raw: bytes) -> Delivery:
    fields, _ = find_fields(raw, _NAMES, skip_mbox_line(raw), max_copies=_MAX_VALUES)
    return Delivery([(name, value[:_MAX_VALUE_BYTES].strip()) for name, value in fields])


def unix_time(date: bytes) -> float | None:
    try:
        return email.utils.parsedate_to_datetime(date[:100].decode()).timestamp()
    except (ValueError, OverflowError):
        return None


def addresses(text: str) -> list[str]:
    """All that looks like a mail address, in lower case."""
    return [found.lstrip("'") for found in _ADDRESS.findall(text.lower())] if "@" in text else []


def _addresses_in(values: Iterable[bytes]) -> list[str]:
    return addresses(b" ".join(values).decode(errors="replace"))
