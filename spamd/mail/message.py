"""`Mail`: a message as its reader sees it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from spamd.mail.budget import Budget
from spamd.mail.canonical import DEFAULT_SCAN_LIMIT, canonical
from spamd.mail.decoding import decode_text
from spamd.mail.headers import Field
from spamd.mail.links import link_hosts
from spamd.mail.outline import Outline, Part, outline

if TYPE_CHECKING:
    from spamd.mail.markup import Page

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
    pages: dict[int, "Page"] = field(default_factory=dict, compare=False, repr=False)
    """The HTML parts by their place from the end, so that `as_shown` need not parse them again."""
    budget: Budget = field(default_factory=Budget, compare=False, repr=False)


def parse_mails(raws: Iterable[bytes], scan_limit: int = DEFAULT_SCAN_LIMIT) -> list[Mail]:
    """Any bytes at all, as `Mail`. Each step runs over all messages while its code is in cache."""
    messages = [canonical(raw, scan_limit) for raw in raws]
    budgets = [Budget() for _ in messages]
    outlines = list(map(outline, messages, budgets))
    return list(map(read_outline, outlines, budgets))


def read_outline(message: Outline, budget: Budget | None = None) -> Mail:
    parts, budget = message.parts, budget or Budget()
    pages: dict[int, Page] = {}
    text, links = _read(parts, pages, budget, as_shown=False)
    hosts = link_hosts(links)
    return Mail(
        message.fields, message.subject, text, hosts, parts, message.authentication, pages, budget
    )


def as_shown(mail: Mail) -> Mail:
    """Without the text that a reader would not see. Itself, if there is none to speak of."""
    if not mail.pages:
        return mail
    text, links = _read(mail.parts, mail.pages, mail.budget, as_shown=True)
    return mail if text == mail.text else replace(mail, text=text, link_hosts=link_hosts(links))


def _read(
    parts: list[Part], pages: dict[int, "Page"], budget: Budget, *, as_shown: bool
) -> tuple[str, str]:
    """The text, and all that may hold its links. Adds what is missing to `pages`."""
    texts = []
    links = []
    told = set()  # the alternatives whose HTML says enough; readers show the last that they can
    for number, part in enumerate(reversed(parts)):
        is_html = part.type == "text/html"
        if not part.content or (part.alternative in told and not is_html):
            continue
        if not is_html:
            texts.append(decode_text(part.content, part.charset))
            continue
        if number not in pages:
            pages[number] = _page(part, budget)
        text, attributes = pages[number].shown() if as_shown else pages[number].whole
        texts.append(text)
        links.append(attributes)
        if part.alternative and (as_shown or _is_telling(text)):
            told.add(part.alternative)
    text = "\n".join(reversed(texts))
    return text, " ".join((*reversed(links), text))


def _page(part: Part, budget: Budget) -> "Page":
    from spamd.mail.markup import Page  # noqa: PLC0415 - plain mail need not wait for it

    return Page(decode_text(part.content, part.charset), budget)


def _is_telling(text: str) -> bool:
    """HTML that shows less than a sentence is an image or a stub, so its alternative is read."""
    words = text.split(None, _SENTENCE_CHARS)[:_SENTENCE_CHARS]
    return sum(map(len, words)) >= _SENTENCE_CHARS
