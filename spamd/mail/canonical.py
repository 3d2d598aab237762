"""The form of a message that is the same on the wire, in a milter and in a mail folder."""

import re
from functools import lru_cache

from cython import long
from msgspec import Struct

from spamd.mail.budget import Budget
from spamd.mail.charsets import decode_words
from spamd.mail.declaration import read_declarations
from spamd.mail.headers import ESSENTIAL, Field, split_message
from spamd.mail.search import count_pairs, find

DEFAULT_SCAN_LIMIT = 64 << 20
ID_STEM_BYTES = 16
"""So much of a content id does not depend on the subject."""
_MAX_QUOTED_LINES = 100_000
_MAX_SUBJECT_BYTES = 16 << 10

_ADDED_NAMES = frozenset(
    (
        # Transport adds or removes these.
        b"received received-spf x-received return-path bcc resent-bcc content-length lines "
        b"x-mailbox-line x-mime-autoconverted x-authentication-warning x-authentication-results "
        b"x-original-authentication-results dkim-filter dmarc-filter x-greylist x-policyd-weight "
        b"x-forwarded-to x-forwarded-for x-quarantine-id x-getmail-retrieved-from-mailbox "
        # Delivery and mail stores.
        b"delivered-to x-delivered-to x-original-to envelope-to delivery-date x-resolved-to "
        b"status x-status x-uid x-uidl x-keywords x-imap x-imapbase x-label x-account-key "
        b"x-gmail-labels x-gm-thrid x-tuid "
        # Filters.
        b"x-bogosity x-scanned-by x-antivirus x-antivirus-status x-junk x-recommended-action"
    ).split()
)
_ADDED_PREFIXES = tuple(
    (
        b"arc- x-envelope- x-sieve x-mozilla- x-evolution x-fetchmail x-ms-exchange-organization- "
        b"x-spam x-rspam x-amavis x-virus x-clamav x-dspam x-crm114 x-sa- x-assp- x-dcc- "
        b"x-barracuda- x-proofpoint- x-forefront-antispam x-microsoft-antispam "
        b"x-haraka- x-old-spam"
    ).split()
)
_ADDED_INFIX = b"mailscanner"  # MailScanner puts the site's name in front of its own

_VERDICT = r"(?:(?:possible|possibly|probable|probably|suspected|likely|maybe)[ _-])?(?:spam|junk)"
_SCORE = r"(?:[ :=(]*+(?:score[ :=]*+)?-?[\d./%]{1,16}\)?)?[?!]?"
_SUBJECT_TAG = re.compile(
    rf"(?:[\[{{(<]\*{{0,9}}|[*+#=]{{1,9}}) ?{_VERDICT}{_SCORE} ?"
    rf"(?:\*{{0,9}}[\]}})>]|[*+#=]{{1,9}}(?: ?\(-?[\d./]{{1,16}}\))?):?"
    rf"|^{_VERDICT}{_SCORE}:",
    re.IGNORECASE,
)
_NOT_KEPT = frozenset((b"", b"subject", b"authentication-results"))
_MBOX_QUOTING = re.compile(rb"\n>++(?=From )")
_IDENTIFYING = frozenset((b"reply-to", b"to", b"cc", b"date", b"message-id", *ESSENTIAL))


class Canonical(Struct, frozen=True):  # noqa: PLW1641 - its list could not be hashed
    fields: list[Field]
    """With lower-case names. Subject is not among them: a filter may have added or moved it."""
    subject: str
    """Decoded, and without a filter's tag."""
    data: bytes
    """Holds the body, from `start` to `stop`. Cutting it out would double a large message."""
    start: int
    stop: int
    authentication: bytes
    """The topmost Authentication-Results. It counts only where the site says whose it is."""
    is_subject_encoded: bool

    @property
    def body(self) -> memoryview:
        return memoryview(self.data)[self.start : self.stop]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Canonical):
            return NotImplemented
        return (self.fields, self.subject, self.body) == (other.fields, other.subject, other.body)

    def content_id(self) -> bytes:
        """Equal for all copies of a message, even where a hop added a header unknown to us."""
        import hashlib  # noqa: PLC0415 - scoring need not wait for OpenSSL

        fields = [(name, value.split()) for name, value in self.fields if name in _IDENTIFYING]
        digest = hashlib.sha256(ascii(fields).encode())
        digest.update(self.body)
        # The id breaks ties in the order of learning. With the subject last, a tag that the site
        # starts to ignore only after it was stored does not change that order.
        return digest.digest()[:ID_STEM_BYTES] + hashlib.sha256(self.subject.encode()).digest()[:8]


def bytes_needed(scan_limit: int) -> int:
    """How much of a raw message a carrier must keep for `canonical` to give its usual result.

    The limit applies to the body with bare line feeds, which is half as long at the least.
    """
    return 2 * scan_limit + (1 << 20)


def canonical(raw: bytes, scan_limit: int = DEFAULT_SCAN_LIMIT) -> Canonical:
    """Normalise line ends, and drop what transport, delivery and other filters add."""
    data = _with_bare_line_feeds(raw)
    written, start = split_message(data)
    fields = []
    subjects: list[bytes] = []
    authentication = b""
    for spelling, value in written:
        name = _kept_name(spelling)
        if name not in _NOT_KEPT:
            fields.append((name, value))
        elif name == b"subject":
            subjects[1:] = [value]  # readers show the first or the last
        elif name == b"authentication-results":
            authentication = authentication or value or b";"
    # Some mboxes quote "From " in a way that cannot be undone, so no such quoting counts.
    if find(data, b">From ", start) >= 0:
        data, start = _unquoted(data, start)
    stop = _end_of_text(data, start, min(start + scan_limit, len(data)))
    subject = " ".join([_untagged(_decoded(each, fields)) for each in subjects])
    is_encoded = any(each.find(b"=?") >= 0 or not each.isascii() for each in subjects)
    return Canonical(fields, subject, data, start, stop, authentication, is_encoded)


def is_senders_own(name: bytes) -> bool:
    """Whether a field of this name is among those of the canonical form."""
    return _kept_name(name) not in _NOT_KEPT


def _unquoted(data: bytes, start: int) -> tuple[bytes, int]:
    if not _MBOX_QUOTING.search(data, max(start - 1, 0)):
        return data, start
    return _MBOX_QUOTING.sub(b"\n", b"\n" + data[start:], _MAX_QUOTED_LINES), 1


def _end_of_text(data: bytes, start: long, stop: long) -> long:
    """`stop`, moved back over white space."""
    while stop > start and data[stop - 1] in b" \t\n\v\f\r":
        stop -= 1
    return stop


def _with_bare_line_feeds(raw: bytes) -> bytes:
    # Deleting one byte and checking for strays is twice as fast as replacing two.
    bare = raw.replace(b"\r", b"")
    if len(bare) == len(raw) or len(bare) + count_pairs(raw, b"\r\n") == len(raw):
        return bare
    # Postfix drops strays at the end of a line and blanks them elsewhere.
    return raw.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b" ")


@lru_cache(maxsize=1024)
def _kept_name(spelling: bytes) -> bytes:
    name = spelling.lower()
    added = name in _ADDED_NAMES or name.startswith(_ADDED_PREFIXES) or _ADDED_INFIX in name
    return b"" if added else name


def _decoded(subject: bytes, fields: list[Field]) -> str:
    """Raw 8-bit bytes are in the charset of the body."""
    charset = "" if subject.isascii() else read_declarations(fields, Budget())[0].charset
    return " ".join(decode_words(subject.strip()[:_MAX_SUBJECT_BYTES], charset).split())


def _untagged(subject: str) -> str:
    lowered = subject.lower()
    if "spam" in lowered or "junk" in lowered:
        return " ".join(_SUBJECT_TAG.sub(" ", subject).split())
    return subject
