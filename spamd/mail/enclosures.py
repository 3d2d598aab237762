"""The whole messages inside a forward, an ARF report or SpamAssassin's wrapper."""

import re

from spamd.mail.budget import Budget
from spamd.mail.canonical import Canonical
from spamd.mail.charsets import decode_words
from spamd.mail.headers import find_fields, skip_mbox_line, starts_with_field
from spamd.mail.mime import EMBEDDED, Span, find_parts
from spamd.mail.transfer import undo_transfer_encoding

_NOTIFICATIONS = ("delivery-status", "disposition-notification")
_ORIGINAL = re.compile(rb"; x-spam-type=original\n(?:.+\n){0,9}\n")


def attached_messages(wrapper: Canonical) -> list[bytes]:
    """Not those inside these in turn."""
    contents = (_content(wrapper, span) for span in _parts(wrapper) if _is_message(span))
    return [raw for raw in contents if starts_with_field(raw) or skip_mbox_line(raw)]


def feedback_type(wrapper: Canonical) -> str | None:
    """That of an ARF report, in lower case. None for any other message."""
    for span in _parts(wrapper):
        if span.declared.type == "message/feedback-report":
            fields, _ = find_fields(_content(wrapper, span), (b"feedback-type",))
            return fields[0][1].strip().decode(errors="replace").lower() if fields else ""
    return None


def is_bounce(wrapper: Canonical) -> bool:
    return any(span.declared.type.endswith(_NOTIFICATIONS) for span in _parts(wrapper))


def spamassassin_original(wrapper: Canonical) -> bytes | None:
    """The message that SpamAssassin's report_safe has wrapped, if this is such a wrapper."""
    if header := _ORIGINAL.search(wrapper.data, wrapper.start, wrapper.stop):
        for span in _parts(wrapper):
            if span.start == header.end():
                return _content(wrapper, span)
    return None


def _parts(wrapper: Canonical) -> list[Span]:
    return find_parts(wrapper, Budget(), enter_messages=False)


def _is_message(span: Span) -> bool:
    declared = span.declared
    return declared.type in EMBEDDED or decode_words(declared.filename).lower().endswith(".eml")


def _content(wrapper: Canonical, span: Span) -> bytes:
    content = memoryview(wrapper.data)[span.start : span.stop]
    return b"".join(undo_transfer_encoding(content, span.declared.encoding)).lstrip(b"\r\n")
