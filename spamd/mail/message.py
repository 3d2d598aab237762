"""`Mail`: a message as its reader sees it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from spamd.mail.budget import Budget
from spamd.mail.canonical import DEFAULT_SCAN_LIMIT, canonical
from spamd.mail.charsets import decode_text
from spamd.mail.headers import Field
from spamd.mail.invitations import invitation_text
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
    pages: Sequence["Page"] = ()
    """Its HTML parts."""
    budget: Budget = field(default_factory=Budget, compare=False, repr=False)


def parse_mails(raws: Iterable[bytes], scan_limit: int = DEFAULT_SCAN_LIMIT) -> list[Mail]:
    """Any bytes at all, as `Mail`. Each step runs over all messages while its code is in cache."""
    messages = [canonical(raw, scan_limit) for raw in raws]
    budgets = [Budget() for _ in messages]
    outlines = list(map(outline, messages, budgets))
    return list(map(read_outline, outlines, budgets))


def read_outline(message: Outline, budget: Budget | None = None) -> Mail:
    budget = budget or Budget()
    text, pages = _read(message.parts, budget)
    links = " ".join([*(page.links for page in pages), text])
    return Mail(
        fields=message.fields,
        subject=message.subject,
        text=text,
        link_hosts=link_hosts(links, budget),
        parts=message.parts,
        authentication=message.authentication,
        pages=pages,
        budget=budget,
    )


def _read(parts: list[Part], budget: Budget) -> tuple[str, list["Page"]]:
    texts, pages = [], []
    told = set()  # the alternatives whose HTML says enough; readers show the last that they can
    for part in reversed(parts):
        if not part.content or (part.alternative in told and part.form == "plain"):
            continue
        text = decode_text(part.content, part.charset)
        if part.form == "calendar":
            text = invitation_text(text)
        elif part.form == "markup":
            from spamd.mail.markup import read_page  # noqa: PLC0415 - plain mail need not wait for it

            pages.append(read_page(text, budget))
            text = pages[-1].text
            if part.alternative and _is_telling(text):
                told.add(part.alternative)
        texts.append(text)
    return "\n".join(reversed(texts)), pages[::-1]


def _is_telling(text: str) -> bool:
    """HTML that shows less than a sentence is an image or a stub, so its alternative is read."""
    words = text.split(None, _SENTENCE_CHARS)[:_SENTENCE_CHARS]
    return sum(map(len, words)) >= _SENTENCE_CHARS
