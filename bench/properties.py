"""What must hold for any bytes in each parser of ours. The fuzzer and the tests try these."""

import io
import re
from collections.abc import Callable, Iterable

from bench import mail_properties
from spamd.filtering.submission import Submission
from spamd.filtering.verdict import OWN_HEADERS, Action, Verdict
from spamd.mail.headers import skip_mbox_line
from spamd.mail.marking import marked
from spamd.mailboxes.mbox import split_mbox
from spamd.protocols.milter.client import OFFER
from spamd.protocols.milter.connection import MilterConnection
from spamd.protocols.milter.wire import ProtocolError, packet
from spamd.protocols.smtp.data import DataReader, DataWriter
from spamd.protocols.spamc.replies import verdict_reply
from spamd.protocols.spamc.request import RequestError, RequestReader

_HEADERS = (("X-Spam-Probability", "0.9900"), ("X-Spam-Verdict", "spam; model=0"))
_VERDICT = Verdict(
    "spam", Action.ACCEPT, _HEADERS, OWN_HEADERS, probability=0.99, subject_tag="[SPAM]"
)
_SEPARATOR = b"From a@example.org Mon Jan  1 00:00:00 2024\n"
_ADDED = re.compile(rb"X-Spam-Probability: 0.9900(\r?\n)X-Spam-Verdict: spam; model=0\1")
_OURS = re.compile(rb"(?im)^x-spam-(?:probability|verdict)[ \t]*:")


def _cut(data: bytes) -> list[bytes]:
    """At places that the data itself chooses."""
    size = data[-1] % 17 + 1 if data else 1
    return [data[at : at + size] for at in range(0, len(data), size)]


def milter(data: bytes) -> None:
    """Any split of the stream gives the same replies and messages, or the same breach."""

    def transcript(chunks: Iterable[bytes]) -> object:
        connection, seen = MilterConnection(max_bytes=300), []
        try:
            for chunk in chunks:
                events = connection.receive(chunk)
                while events and isinstance(events[-1], Submission):
                    seen += [*events, connection.answer(_VERDICT)]
                    events = connection.receive(b"")
                seen += events
        except ProtocolError as error:
            return str(error)
        return seen

    framed = b"".join(packet(each[0], each[1:]) for each in data.split(b"\xfe") if each)
    for stream in (data, OFFER + framed):  # lengths that fit would seldom come by chance
        assert transcript([stream]) == transcript(_cut(stream))


def spamc(data: bytes) -> None:
    """Any split gives the same request, and the reply's length is true."""

    def read(chunks: Iterable[bytes]) -> object:
        reader = RequestReader(max_bytes=300)
        try:
            request = next(filter(None, map(reader.receive, chunks)), None) or reader.receive_end()
        except RequestError as error:
            return "too long" if "longer than" in str(error) else "refused"
        request.envelope("")
        head, _, body = b"".join(verdict_reply(request, _VERDICT)).partition(b"\r\n\r\n")
        if length := re.match(rb".*\nContent-length: (\d+)\r?$", head, re.MULTILINE):
            assert int(length[1]) == len(body)
        return request.verb, request.headers, request.message

    whole = read([data])
    assert whole in ("too long", read(_cut(data)))  # what comes after the reply is never seen


def smtp_data(data: bytes) -> None:
    """Any split reads and writes the same, and no content ends the message early."""

    def read(chunks: list[bytes]) -> tuple[bytes, bytes | None]:
        reader, text = DataReader(), b""
        while chunks and reader.rest is None:
            text += reader.read(chunks.pop(0))
        return text, None if reader.rest is None else reader.rest + b"".join(chunks)

    def write(chunks: Iterable[bytes]) -> bytes:
        writer = DataWriter()
        return b"".join(map(writer.write, chunks)) + writer.end()

    stream = data + b"\r\n.\r\n"
    (whole, rest), (pieces, other_rest) = read([stream]), read(_cut(stream))
    assert (write([whole]), rest) == (write(_cut(pieces)), other_rest)
    sent = write(_cut(data))
    assert re.search(rb"[\r\n]\.[\r\n]", b"\n" + sent).end() == len(sent)
    assert read([sent])[1] == b""


def header_editing(data: bytes) -> None:
    """There is one set of our headers, and removing it gives back mail that had none."""
    result = b"".join(marked(data, _HEADERS, OWN_HEADERS))
    start = skip_mbox_line(data)
    assert len(_OURS.findall(re.split(rb"\n\r?\n", result[start:])[0])) == len(_HEADERS)
    added = _ADDED.match(result, start)
    if b"x-spam-" not in data.lower():
        rest = result[:start] + result[added.end() :]
        is_indented = re.match(rb"[ \t\r]", data[start:])  # that line gets a blank one before it
        assert rest == data or (is_indented and rest == data[:start] + added[1] + data[start:])
    tagged = b"".join(marked(data, _HEADERS, OWN_HEADERS, "[SPAM]"))
    assert re.search(rb"(?im)^subject[ \t]*:[ \t]*\[SPAM\]", tagged)
    assert tagged.endswith(b"".join(re.split(rb"(\n\r?\n)", result[start:], maxsplit=1)[1:]))


def mbox(data: bytes) -> None:
    """No byte is invented, and quoted mail comes back as it went in."""

    def messages(content: bytes) -> list[bytes]:
        return [raw for _, raw in split_mbox(io.BytesIO(content), _SEPARATOR, 1 << 20)]

    position = 0
    for raw in messages(data):
        position = data.index(raw, position) + len(raw)
    mail = b"Subject: a\n\n" + re.sub(rb"(?m)^(>*From )", rb">\1", data) + b"\n"
    assert messages(mail + _SEPARATOR + mail) == [mail, mail]


PROPERTIES: dict[str, Callable[[bytes], None]] = {
    each.__name__: each
    for each in (*mail_properties.PROPERTIES, milter, spamc, smtp_data, header_editing, mbox)
}
_PIECES = (
    *b"\r\n|\n|\r|\n\n|\r\n.\r\n|.|\0|\t| |:|\xff|From |>From |Subject:|X-Spam-Verdict:".split(
        b"|"
    ),
    *b"x-spam-probability :|Content-Length: 2\n|X-Status: D\n|X-Envelope-To: |User: ".split(b"|"),
    *b"PROCESS SPAMC/1.5\r\n|HEADERS SPAMC/1.2\r\n|REPORT SPAMC/1.3\r\n|Compress: zlib\r\n".split(
        b"|"
    ),
    *(b"\xfe%c" % command for command in b"ODCHMRTULNBEAQK"),
    *(
        b"\xfeLSubject\0 a\0",
        b"\xfeDEi\0A1\0",
        b"\x78\x9c\x4b\x04\x00\x00\x62\x00\x62",
        OFFER,
        _SEPARATOR,
    ),
)


def pieces_for(name: str) -> tuple[bytes, ...]:
    """What inputs are best made of."""
    return mail_properties.PIECES if PROPERTIES[name] in mail_properties.PROPERTIES else _PIECES
