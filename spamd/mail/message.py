"""`Mail`: a message as its reader sees it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from spamd.mail.canonical import DEFAULT_SCAN_LIMIT, canonical
from spamd.mail.decoding import decode_text
from spamd.mail.headers import Field
from spamd.mail.links import link_hosts
from spamd.mail.markup import read_html
from spamd.mail.outline import Outline, Part, outline

MAX_STYLED_PARTS = 3
_SENTENCE_CHARS = 100


@dataclass(frozen=True, slots=True)
class Mail:
    fields: list[Field]
    subject: str
    text: str
    """That of all parts, hidden or not. White space is as the sender left it."""
    link_hosts: list[str]
    parts: list[Part]
    authentication: bytes = b""
    """The topmost Authentication-Results."""


def parse_mails(raws: Iterable[bytes], scan_limit: int = DEFAULT_SCAN_LIMIT) -> list[Mail]:
    """Any bytes at all, as `Mail`. Each step runs over all messages while its code is in cache."""
    messages = [canonical(raw, scan_limit) for raw in raws]
    outlines = [outline(message) for message in messages]
    return [read_outline(message) for message in outlines]


def read_outline(message: Outline) -> Mail:
    text, hosts = _read(message.parts, as_shown=False)
    return Mail(message.fields, message.subject, text, hosts, message.parts, message.authentication)


def as_shown(mail: Mail) -> Mail:
    """Without the text that a reader would not see. Itself, if there is none to speak of.

    For HTML, this takes three times as long as reading it did.
    """
    if not any(part.type == "text/html" for part in mail.parts):
        return mail
    text, hosts = _read(mail.parts, as_shown=True)
    return mail if text == mail.text else replace(mail, text=text, link_hosts=hosts)


def _read(parts: list[Part], *, as_shown: bool) -> tuple[str, list[str]]:
    """The text, and the hosts that it links to."""
    texts = []
    links: list[str] = []
    told = set()  # the alternatives whose HTML says enough; readers show the last that they can
    for part in reversed(parts):
        is_html = part.type == "text/html"
        if not part.content or (part.alternative in told and not is_html):
            continue
        text = decode_text(part.content, part.charset)
        if is_html:
            text, attributes = read_html(text, as_shown=as_shown and len(links) < MAX_STYLED_PARTS)
            links.append(attributes)
            if part.alternative and (as_shown or _is_telling(text)):
                told.add(part.alternative)
        texts.append(text)
    text = "\n".join(reversed(texts))
    return text, link_hosts(" ".join((*reversed(links), text)))


def _is_telling(text: str) -> bool:
    """HTML that shows less than a sentence is an image or a stub, so its alternative is read."""
    words = text.split(None, _SENTENCE_CHARS)[:_SENTENCE_CHARS]
    return sum(map(len, words)) >= _SENTENCE_CHARS
