"""A simpler reading, for a message on which the usual one has raised or taken too long."""

from spamd.mail.budget import Budget
from spamd.mail.canonical import is_senders_own
from spamd.mail.headers import split_message
from spamd.mail.links import link_hosts
from spamd.mail.message import Mail
from spamd.mail.outline import MAX_FIELD_BYTES, MAX_KEPT_FIELDS, Part

_RAW_BYTES = 128 << 10
_PLAIN_PART = Part("text/plain", "", "", "", alternative=0, content=b"")


def undecoded(raw: bytes) -> Mail:
    """The beginning of the bytes as they are. No decoder or library sees them."""
    data = raw[:_RAW_BYTES].replace(b"\r", b"")
    written, start = split_message(data)
    fields = [
        (name.lower(), value[:MAX_FIELD_BYTES].decode("ascii", "ignore").replace("=?", "").encode())
        for name, value in written[:MAX_KEPT_FIELDS]
    ]
    text = data[start:].decode(errors="replace").encode()
    subject = dict(fields).get(b"subject", b"").decode()
    own = [field for field in fields if is_senders_own(field[0])]
    return Mail(own, subject, text, link_hosts(text, Budget(steps=0)), [_PLAIN_PART])
