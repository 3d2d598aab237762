"""What transport, delivery and filters wrote on a stored message: all that `canonical` drops."""

import email.utils
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal

from msgspec import Struct

from spamd.mail.headers import field_pattern, header_bounds, skip_mbox_line
from spamd.mail.hops import Hop, read_hop

StoredVerdict = Literal["spam", "ham", "foreign-spam", "none"]
"""With "foreign-spam", another filter has flagged the message, and we have not."""

_MAX_VALUES = 100
_MAX_VALUE_BYTES = 2000
_RECEIVED = field_pattern(b"received")
_VERDICT = field_pattern(b"x-spam-verdict")
_PROBABILITY = field_pattern(b"x-spam-probability")
_FOREIGN_FLAG = re.compile(
    rb"\n(?:x-spam(?:-flag|-status)?: *yes|x-(?:bogosity|dspam-result): *spam"
    rb"|x-(?:rspamd|recommended)-action: *(?:add header|rewrite subject|reject)"
    rb"|x-spamd-result: *default: true|x-ms-exchange-organization-scl: *[5-9])",
    re.IGNORECASE,
)
_DELIVERED_TO = field_pattern(b"delivered-to")
_ORIGINAL_TO = field_pattern(b"(?:x-original-to|envelope-to)")
_ADDRESSEE = field_pattern(b"(?:to|cc)")
_SENDER = field_pattern(b"(?:return-path|from)")
_NUMBER = re.compile(rb"0\.\d{1,9}|1\.0+")
_ADDRESS = re.compile(r"(?<![\w.%+'=-])[\w.%+'=-]{1,100}+@[\w-]{1,63}+(?>\.[\w-]{1,63}+){0,20}+")
_MODEL = re.compile(rb"model=([0-9a-f]{1,32})")
_FOR = re.compile(rb"\sfor\s+(\S+)")


class Delivery(Struct, frozen=True):
    block: bytes
    """The header block, after a line feed."""

    def verdict(self) -> StoredVerdict:
        ours = {value.partition(b";")[0].lower() for value in self._values(_VERDICT)}
        if b"spam" in ours:
            return "spam"
        if _FOREIGN_FLAG.search(self.block):
            return "foreign-spam"
        return "ham" if b"ham" in ours else "none"

    def has_passed_us(self) -> bool:
        return any(self._values(_VERDICT))

    def probability(self) -> float | None:
        number = _NUMBER.fullmatch(next(self._values(_PROBABILITY), b""))
        return float(number[0]) if number else None

    def model(self) -> str | None:
        """The id of the one that gave our verdict."""
        found = _MODEL.search(next(self._values(_VERDICT), b""))
        return found[1].decode() if found else None

    def received(self) -> list[bytes]:
        """The latest first."""
        return list(self._values(_RECEIVED))

    def outside_hop(self) -> Hop | None:
        """The latest that took the mail from a client outside the site."""
        return next((hop for hop in map(read_hop, self._values(_RECEIVED)) if hop.is_outside), None)

    def sender(self) -> str:
        return next(iter(_addresses_in(self._values(_SENDER))), "")

    def arrived(self) -> float | None:
        """By the latest Received header, in Unix time."""
        return unix_time(next(self._values(_RECEIVED), b"").rpartition(b";")[2])

    def delivered_to(self) -> list[str]:
        """The addresses that the site's own server delivered it to, the final one first.

        Only what stands above the header of the hop that took the mail in is that server's word.
        """
        hops = islice(_RECEIVED.finditer(self.block), _MAX_VALUES)
        entry = next(
            (hop for hop in hops if not read_hop(hop[1][:_MAX_VALUE_BYTES]).is_final), None
        )
        own = Delivery(self.block[: entry.start()]) if entry else self
        stamped = _FOR.findall(entry[1][:_MAX_VALUE_BYTES]) if entry else []
        return _addresses_in([*own._values(_DELIVERED_TO), *own._values(_ORIGINAL_TO), *stamped])

    def addressees(self) -> list[str]:
        return _addresses_in(self._values(_ADDRESSEE))

    def _values(self, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
        matches = islice(pattern.finditer(self.block), _MAX_VALUES)
        return (match[1][:_MAX_VALUE_BYTES].strip() for match in matches)


def read_delivery(raw: bytes) -> Delivery:
    start = skip_mbox_line(raw)
    return Delivery(b"\n" + raw[start : header_bounds(raw, start)[0]])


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
