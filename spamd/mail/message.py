"""`Mail`: a message as its reader sees it."""

from collections.abc import Iterable
from dataclasses import dataclass

from spamd.mail.canonical import DEFAULT_SCAN_LIMIT, canonical
from spamd.mail.decoding import decode_text
from spamd.mail.headers import Field
from spamd.mail.links import link_hosts
from spamd.mail.markup import Page, read_html
from spamd.mail.outline import Outline, Part, outline

MAX_STYLED_PARTS = 3
_SENTENCE_CHARS = 100


@dataclass(frozen=True, slots=True)
class Mail:
    fields: list[Field]
    subject: str
    text: str
    """The visible text of all parts. White space is as the sender left it."""
    link_hosts: list[str]
    parts: list[Part]
    authentication: bytes = b""
    """The topmost Authentication-Results."""
    unhidden: "Mail | None" = None
    """The same with the text that its reader would not see, if there is much of that."""


def parse_mails(raws: Iterable[bytes], scan_limit: int = DEFAULT_SCAN_LIMIT) -> list[Mail]:
    """Any bytes at all, as `Mail`. Each step runs over all messages while its code is in cache."""
    messages = [canonical(raw, scan_limit) for raw in raws]
    outlines = [outline(message) for message in messages]
    return [read_outline(message) for message in outlines]


def read_outline(message: Outline) -> Mail:
    shown: list[Page] = []
    whole: list[Page] = []
    is_told: dict[int, bool] = {}  # of the alternatives with HTML: readers show the last they can
    for part in reversed(message.parts):
        is_html = part.type == "text/html"
        if not part.content or (is_told.get(part.alternative) and not is_html):
            continue
        page = Page(decode_text(part.content, part.charset), "")
        seen, page = (
            read_html(page.text, with_styles=len(whole) < MAX_STYLED_PARTS)
            if is_html
            else (page, page)
        )
        whole.append(page)
        if is_html or part.alternative not in is_told:
            shown.append(seen)
        if is_html and part.alternative:
            is_told[part.alternative] = is_told.get(part.alternative) or _is_telling(page.text)
    return _mail(message, shown, None if shown == whole else _mail(message, whole, None))


def _mail(message: Outline, pages: list[Page], unhidden: Mail | None) -> Mail:
    """`pages` has the last first."""
    text = "\n".join([page.text for page in reversed(pages)])
    hosts = link_hosts(" ".join([*[page.links for page in reversed(pages)], text]))
    return Mail(
        message.fields,
        message.subject,
        text,
        hosts,
        message.parts,
        message.authentication,
        unhidden,
    )


def _is_telling(text: str) -> bool:
    """HTML that shows less than a sentence is an image or a stub, so its alternative may count."""
    words = text.split(None, _SENTENCE_CHARS)[:_SENTENCE_CHARS]
    return sum(map(len, words)) >= _SENTENCE_CHARS
