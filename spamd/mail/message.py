"""`Mail`: a message as its reader sees it."""

from collections.abc import Iterable
from dataclasses import dataclass

from spamd.mail.canonical import DEFAULT_SCAN_LIMIT, canonical
from spamd.mail.decoding import decode_text
from spamd.mail.headers import Field
from spamd.mail.links import link_hosts
from spamd.mail.markup import read_html
from spamd.mail.outline import Outline, Part, outline

_SENTENCE_CHARS = 100


@dataclass(frozen=True, slots=True)
class Mail:
    fields: list[Field]
    subject: str
    text: str
    """The visible text of all parts. White space is as the sender left it."""
    link_hosts: list[str]
    parts: list[Part]


def parse_mails(raws: Iterable[bytes], scan_limit: int = DEFAULT_SCAN_LIMIT) -> list[Mail]:
    """Any bytes at all, as `Mail`. Each step runs over all messages while its code is in cache."""
    messages = [canonical(raw, scan_limit) for raw in raws]
    outlines = [outline(message) for message in messages]
    return [read_outline(message) for message in outlines]


def read_outline(message: Outline) -> Mail:
    texts = []
    links = []
    told = set()  # the alternatives whose HTML says enough; readers show the last that they can
    for part in reversed(message.parts):
        is_html = part.type == "text/html"
        if not part.content or (part.alternative in told and not is_html):
            continue
        text = decode_text(part.content, part.charset)
        if is_html:
            text, link_attributes = read_html(text)
            links.append(link_attributes)
            if part.alternative and _is_telling(text):
                told.add(part.alternative)
        texts.append(text)
    text = "\n".join(reversed(texts))
    hosts = link_hosts(" ".join((*reversed(links), text)))
    return Mail(message.fields, message.subject, text, hosts, message.parts)


def _is_telling(text: str) -> bool:
    """HTML that shows less than a sentence is an image or a stub, so its alternative is read."""
    words = text.split(None, _SENTENCE_CHARS)[:_SENTENCE_CHARS]
    return sum(map(len, words)) >= _SENTENCE_CHARS
