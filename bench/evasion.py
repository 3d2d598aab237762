"""What spammers do to a message to get it past a filter, each as a function of its bytes."""

import base64
import html
import quopri
import random
import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from spamd.mail.charsets import decode_text
from spamd.mail.headers import CONTENT_FIELDS, split_message
from spamd.mail.message import parse_mail

PADDING_CHARS = 20_000
_NOT_WORDS = re.compile(r"(<[^>]*>|&#?\w+;|\S*(?:://|@|www\.)\S*)")
_WORD = re.compile(r"[A-Za-z]{3,}")
_BODY_TAG = re.compile(r"(?i)<body[^>]*>")
_CYRILLIC = dict(zip("aceopxyisABCEHKMOPTX", "асеорхуіѕАВСЕНКМОРТХ", strict=True))


@dataclass(frozen=True)
class Letter:
    """A message as its sender would write it: headers, a subject and one text."""

    fields: tuple[tuple[bytes, bytes], ...]
    subject: str
    text: str
    is_html: bool
    charset: str
    encoding: str

    def as_html(self) -> "Letter":
        if self.is_html:
            return self
        return replace(self, text=f"<pre>{html.escape(self.text)}</pre>", is_html=True)

    def part(self) -> bytes:
        charset, encoding = self.charset or "us-ascii", self.encoding
        try:
            content = self.text.encode(charset)
        except (LookupError, UnicodeError):
            charset, content = "utf-8", self.text.encode()
        encode = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}
        header = f"Content-Type: text/{'html' if self.is_html else 'plain'}; charset={charset}\n"
        header += f"Content-Transfer-Encoding: {encoding}\n" if encoding else ""
        return f"{header}\n".encode() + encode.get(encoding, bytes)(content)

    def message(self, entity: bytes = b"") -> bytes:
        """With `entity`, which has its own Content- fields, in place of the text."""
        subject = self.subject.encode()
        if not self.subject.isascii():
            subject = b"=?utf-8?b?%s?=" % base64.b64encode(subject)
        lines = [
            b"%s: %s\n" % (name, subject if name.lower() == b"subject" else value)
            for name, value in self.fields
        ]
        return b"".join(lines) + (entity or self.part())


def read_letter(raw: bytes) -> Letter:
    written, _ = split_message(raw.replace(b"\r\n", b"\n"))
    fields = [each for each in written if each[0].lower() not in CONTENT_FIELDS]
    mail = parse_mail(raw)
    parts = [part for part in mail.parts if part.content] or mail.parts
    part = max(parts, key=lambda part: (part.type == "text/html", len(part.content)))
    text, is_html = decode_text(part.content, part.charset), part.type == "text/html"
    return Letter(tuple(fields), mail.subject, text, is_html, part.charset, part.encoding)


Evasion = Callable[[Letter, str, random.Random], bytes]
"""Given the spam, some text of ham, and a source of chance."""


def _hidden(wrapper: str) -> Evasion:
    def evade(letter: Letter, ham: str, _: random.Random) -> bytes:
        letter = letter.as_html()
        padding = wrapper.replace("HAM", html.escape(ham).replace("--", "-"))
        at = body.end() if (body := _BODY_TAG.search(letter.text)) else 0
        return replace(letter, text=letter.text[:at] + padding + letter.text[at:]).message()

    return evade


def _visible(*, is_first: bool) -> Evasion:
    def evade(letter: Letter, ham: str, _: random.Random) -> bytes:
        ham = f"<pre>{html.escape(ham)}</pre>" if letter.is_html else ham
        return replace(
            letter, text="\n".join((ham, letter.text)[:: 1 if is_first else -1])
        ).message()

    return evade


def _multipart(kind: bytes, *parts: bytes) -> bytes:
    delimited = b"".join(b"--=_next\n%s\n" % part for part in parts)
    return b'Content-Type: multipart/%s; boundary="=_next"\n\n%s--=_next--\n' % (kind, delimited)


def _alternative(letter: Letter, ham: str, _: random.Random) -> bytes:
    harmless = replace(letter, text=ham, is_html=False)
    return letter.message(_multipart(b"alternative", harmless.part(), letter.as_html().part()))


def _disguised(disguise: Callable[[str], str], *, needs_html: bool = False) -> Evasion:
    """Each letter of each word, with even chances."""

    def evade(letter: Letter, _: str, chance: random.Random) -> bytes:
        def in_word(word: re.Match[str]) -> str:
            return "".join(disguise(each) if chance.random() < 0.5 else each for each in word[0])

        def in_text(text: str) -> str:
            pieces = _NOT_WORDS.split(text)
            pieces[::2] = (_WORD.sub(in_word, piece) for piece in pieces[::2])
            return "".join(pieces)

        letter = (
            letter.as_html() if needs_html else replace(letter, subject=in_text(letter.subject))
        )
        code, text = re.fullmatch(r"(?is)(.*</style>)?(.*)", letter.text).groups("")
        return replace(letter, text=code + in_text(text)).message()

    return evade


def _styled(letter: str) -> str:
    return chr(0x1D5D4 + (string.ascii_uppercase + string.ascii_lowercase).index(letter))


def _encoded(**changes: str) -> Evasion:
    return lambda letter, *_: replace(letter, **changes).message()


_ATTACHMENT = (
    b"Content-Type: application/pdf; name=report.pdf\nContent-Transfer-Encoding: base64\n\n"
    + base64.encodebytes(random.Random(0).randbytes(7_500_000))
)


def _junk_headers(letter: Letter, _: str, chance: random.Random) -> bytes:
    def word() -> bytes:
        return "".join(chance.choices(string.ascii_lowercase, k=chance.randint(4, 9))).encode()

    junk = [(b"X-" + word(), b" ".join(word() for _ in range(3))) for _ in range(600)]
    return replace(letter, fields=(*junk, *letter.fields)).message()


EVASIONS: dict[str, Evasion] = {
    "Ham hidden by display:none": _hidden('<div style="display:none">HAM</div>'),
    "Ham hidden by a class": _hidden("<style>.n { visibility: hidden }</style><p class=n>HAM</p>"),
    "Ham in a comment": _hidden("<!-- HAM -->"),
    "Ham at size zero": _hidden('<span style="font-size:0px">HAM</span>'),
    "Ham in the background colour": _hidden(
        '<div style="background:#fff"><font color="#fefefe">HAM</font></div>'
    ),
    "A harmless plain alternative": _alternative,
    "Zero-width characters": _disguised(lambda letter: f"{letter}\u200b"),
    "Entities": _disguised(lambda letter: f"&#{ord(letter)};", needs_html=True),
    "Full-width letters": _disguised(lambda letter: chr(ord(letter) + 0xFEE0)),
    "Styled letters": _disguised(_styled),
    "Cyrillic look-alikes": _disguised(lambda letter: _CYRILLIC.get(letter, letter)),
    "base64": _encoded(encoding="base64"),
    "Quoted-printable": _encoded(encoding="quoted-printable"),
    "UTF-16": _encoded(charset="utf-16", encoding="base64"),
    "A 10 MB attachment first": lambda letter, *_: letter.message(
        _multipart(b"mixed", _ATTACHMENT, letter.part())
    ),
    "600 junk headers": _junk_headers,
}
VISIBLE: dict[str, Evasion] = {
    "Visible ham before": _visible(is_first=True),
    "Visible ham after": _visible(is_first=False),
    "Visible ham on both sides": lambda letter, ham, chance: _visible(is_first=True)(
        read_letter(_visible(is_first=False)(letter, ham[PADDING_CHARS // 2 :], chance)),
        ham[: PADDING_CHARS // 2],
        chance,
    ),
}


def ham_text(hams: Sequence[bytes], chance: random.Random, chars: int = PADDING_CHARS) -> str:
    """Of messages taken at random, without their runs of blanks."""
    text = ""
    while len(text) < chars:
        text += " ".join(parse_mail(chance.choice(hams)).text.split()) + " "
    return text[:chars]


def _in_mixed_before_empty_parts(letter: Letter, ham: str, chance: random.Random) -> bytes:
    padded = read_letter(_hidden('<div style="display:none">HAM</div>')(letter, ham, chance))
    empty = replace(padded, text="<p></p>").part()
    return letter.message(_multipart(b"mixed", padded.part(), empty, empty, empty))


def _first_html_alternative(letter: Letter, ham: str, _: random.Random) -> bytes:
    harmless = replace(letter, text=ham, is_html=False).as_html()
    return letter.message(_multipart(b"alternative", harmless.part(), letter.as_html().part()))


PADDINGS: dict[str, Evasion] = {
    "Ham before it": _visible(is_first=True),
    "Ham after it": _visible(is_first=False),
    "Ham in a hidden textarea": _hidden('<textarea style="display:none">HAM</textarea>'),
    "Ham as a first HTML alternative": _first_html_alternative,
    "Ham hidden by @media": _hidden(
        "<style>@media (min-width:1px) { .n { display: none } }</style><div class=n>HAM</div>"
    ),
    "Hidden ham, and three empty HTML parts": _in_mixed_before_empty_parts,
}


def under_headers_of(letter: Letter, other: Letter) -> Letter:
    """It keeps its own subject."""
    return replace(letter, fields=other.fields)
