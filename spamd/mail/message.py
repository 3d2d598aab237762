"""`Mail`: a message as its reader sees it."""

from collections.abc import Sequence

from cython import long
from msgspec import Struct

from spamd.mail.budget import Budget
from spamd.mail.canonical import DEFAULT_SCAN_LIMIT, canonical
from spamd.mail.charsets import as_utf8
from spamd.mail.headers import Field
from spamd.mail.invitations import invitation_text
from spamd.mail.links import link_hosts
from spamd.mail.markup import Page, read_page
from spamd.mail.outline import Outline, Part, outline

_SENTENCE_CHARS = 100


class Mail(Struct, frozen=True, gc=False):
    fields: list[Field]
    subject: str
    utf8: bytes
    """The text of all parts, hidden or not. White space is as the sender left it."""
    link_hosts: list[str]
    parts: list[Part]
    authentication: bytes = b""
    """The topmost Authentication-Results."""
    pages: Sequence[Page] = ()
    """Its HTML parts."""
    is_over_budget: bool = False

    @property
    def text(self) -> str:
        return self.utf8.decode()


def parse_mail(raw: bytes, scan_limit: int = DEFAULT_SCAN_LIMIT) -> Mail:
    """Any bytes at all, as `Mail`."""
    budget = Budget()
    return read_outline(outline(canonical(raw, scan_limit), budget), budget)


def read_outline(message: Outline, budget: Budget | None = None) -> Mail:
    budget = budget or Budget()
    text, pages = _read(message.parts)
    hosts = link_hosts(b" ".join([*[page.links for page in pages], text]), budget)
    return Mail(
        fields=message.fields,
        subject=message.subject,
        utf8=text,
        link_hosts=hosts,
        parts=message.parts,
        authentication=message.authentication,
        pages=pages,
        is_over_budget=budget.is_spent,
    )


def _read(parts: list[Part]) -> tuple[bytes, list[Page]]:
    texts, pages = [], []
    told = set()  # the alternatives whose HTML says enough; readers show the last that they can
    for part in reversed(parts):
        if not part.content:
            continue
        form = part.form
        if form == "plain" and part.alternative in told:
            continue
        text = as_utf8(part.content, part.charset)
        if form == "calendar":
            text = invitation_text(text.decode()).encode()
        elif form == "markup":
            pages.append(read_page(text))
            text = pages[-1].text
            if part.alternative and _is_telling(text.decode()):
                told.add(part.alternative)
        texts.append(text)
    return b"\n".join(texts[::-1]), pages[::-1]


def _is_telling(text: str) -> bool:
    """HTML that shows less than a sentence is an image or a stub, so its alternative is read."""
    missing: long = _SENTENCE_CHARS
    for letter in text:
        missing -= not letter.isspace()
        if not missing:
            return True
    return False
