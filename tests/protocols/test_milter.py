import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.filtering.submission import Envelope, Submission
from spamd.filtering.verdict import OWN_HEADERS, Action, Verdict
from spamd.protocols.milter.connection import MilterConnection, Quit
from spamd.protocols.milter.wire import OPTIONS, ProtocolError


def packet(command, data=b""):
    return (len(data) + 1).to_bytes(4) + command + data


def offer(version=6, actions=0x1FF, flags=0x1FFFFF):
    return packet(b"O", OPTIONS.pack(version, actions, flags))


def verdict(action=Action.ACCEPT, reply=""):
    headers = (("X-Spam-Verdict", "spam"),)
    return Verdict("spam", action, headers, OWN_HEADERS, probability=0.999, reply=reply)


CONNECT = packet(b"C", b"mx.example.net\x004\x00\x19192.0.2.1\0") + packet(b"H", b"helo\0")
MAIL = packet(b"M", b"<a@example.net>\0SIZE=5\0") + packet(b"R", b"<b@example.org>\0")
CONTENT = packet(b"L", b"Subject\0 caf\xe9\n\tfolded\0") + packet(b"N") + packet(b"B", b"body\r\n")
END = packet(b"D", b"Ei\x004F3A\0") + packet(b"E")
CONTINUE, ACCEPT = packet(b"c"), packet(b"a")


def connected(opening=None, max_bytes=1 << 20):
    connection = MilterConnection(max_bytes)
    connection.receive(opening or offer())
    return connection


def submit(connection, data):
    submission = connection.receive(data)[-1]
    connection.answer(verdict())
    return submission


@pytest.mark.parametrize(
    ("offered", "agreed"),
    [
        ((6, 0x1FF, 0x1FFFFF), (6, 0x31, 0x1FB3C0)),
        ((7, 0x1FF, 0x100080), (6, 0x31, 0x100080)),
        ((2, 0x11, 0x7F), (2, 0x11, 0x40)),
    ],
)
def test_negotiation_asks_for_no_more_than_is_offered(offered, agreed):
    assert MilterConnection(1).receive(offer(*offered)) == [offer(*agreed)]


@pytest.mark.parametrize(
    ("flags", "answered"), [(0x7F, "CHMRTULNB"), (0x1FFFFF, "M"), (0x80, "CHMRTUNB")]
)
def test_exactly_the_agreed_events_get_a_reply(flags, answered):
    connection = connected(offer(flags=flags))
    for command in "DCHMRTULNBAAK":
        replies = connection.receive(packet(command.encode(), b"a\0b\0"))
        assert replies == [CONTINUE] * (command in answered), command
    assert connection.receive(packet(b"Q")) == [Quit()]


def test_message_is_rebuilt_exactly():
    assert submit(connected(), CONNECT + MAIL + CONTENT + END) == Submission(
        b"Subject: caf\xe9\n\tfolded\n\nbody\r\n",
        Envelope("4F3A", "mx.example.net", "192.0.2.1", "", "a@example.net", ("b@example.org",)),
    )


@pytest.mark.parametrize(
    ("flags", "sent", "written"), [(0x100000, b" a", b" spam"), (0, b"a", b"spam")]
)
def test_leading_space_follows_the_flag(flags, sent, written):
    connection = connected(offer(flags=flags))
    assert connection.receive(packet(b"L", b"To\0%s\0" % sent) + END)[-1].raw == b"To: a\n\n"
    assert connection.answer(verdict()) == packet(b"h", b"X-Spam-Verdict\0%s\0" % written) + ACCEPT


@given(st.lists(st.integers(1, 60), min_size=1))
def test_any_split_of_the_stream_gives_the_same_result(sizes):
    def transcript(chunks):
        connection, events = MilterConnection(1 << 20), []
        for chunk in chunks:
            events += (new := connection.receive(chunk))
            while new and isinstance(new[-1], Submission):
                events.append(connection.answer(verdict()))
                events += (new := connection.receive(b""))
        return events

    stream = offer() + CONNECT + (MAIL + CONTENT + END + packet(b"A")) * 2 + packet(b"Q")
    chunks, rest = [], stream
    while rest:
        size = sizes[len(chunks) % len(sizes)]
        chunks.append(rest[:size])
        rest = rest[size:]
    assert transcript(chunks) == transcript([stream])
    assert len(transcript(chunks)) == 8


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (offer() + b"\0\0\0\0E", "packet of 0 bytes"),
        (offer() + (9_000_000).to_bytes(4) + b"B", "9,000,000 bytes .* 1,048,576"),
        (offer() + packet(b"\n"), r"unknown command '\\n'"),
        (MAIL, "before the negotiation"),
        (packet(b"O", b"\0"), "too short"),
        (offer(version=1), "version 1"),
    ],
)
def test_broken_protocol_names_the_cause(data, cause):
    with pytest.raises(ProtocolError, match=cause):
        MilterConnection(1).receive(data)


@given(st.lists(st.tuples(st.sampled_from(b"DCHMRTULNBEAK"), st.binary(max_size=12))))
def test_any_order_of_any_payloads_leaves_the_connection_usable(packets):
    connection = connected()
    for command, data in packets:
        if Submission in map(type, connection.receive(packet(bytes([command]), data))):
            assert connection.answer(verdict()).endswith(ACCEPT)
    assert submit(connection, MAIL + CONTENT + END).raw.startswith(b"Subject: caf")


def test_forged_headers_go_highest_first_even_past_the_size_limit():
    connection = connected(max_bytes=1000)
    forged = packet(b"L", b"X-SPAM-verdict\0 ham\0")
    filler = packet(b"L", b"X-Long\0" + b"a" * 102_400 + b"\0") + forged
    events = connection.receive(MAIL + forged + filler + packet(b"B", b"b" * 65_535) * 9 + END)
    assert len(events[-1].raw) < 103_000
    assert connection.answer(verdict()) == (
        packet(b"m", b"\0\0\0\2X-Spam-Verdict\0\0")
        + packet(b"m", b"\0\0\0\1X-Spam-Verdict\0\0")
        + packet(b"h", b"X-Spam-Verdict\0 spam\0")
        + ACCEPT
    )


def test_reply_code_is_the_whole_verdict_with_percent_doubled():
    connection = connected()
    connection.receive(MAIL + END)
    assert connection.answer(verdict(Action.REFUSE, "550 a 9%")) == packet(b"y", b"550 a 9%%\0")


@pytest.mark.parametrize(
    ("actions", "edits"), [(0x20, packet(b"q", b"spam probability 0.9990\0")), (0, b"")]
)
def test_quarantine_is_an_edit_and_only_agreed_edits_are_made(actions, edits):
    connection = connected(offer(actions=actions))
    connection.receive(MAIL + packet(b"L", b"X-Spam-Verdict\0 ham\0") + END)
    assert connection.answer(verdict(Action.QUARANTINE)) == edits + ACCEPT


@pytest.mark.parametrize(
    "ending", [END, packet(b"A") * 2, packet(b"H", b"helo\0") + packet(b"A"), b""]
)
def test_nothing_of_one_message_reaches_the_next(ending):
    connection = connected(offer() + CONNECT)
    login = packet(b"D", b"M{auth_authen}\0someone\0")
    if Submission in map(type, connection.receive(login + MAIL + CONTENT + ending)):
        connection.answer(verdict())
    assert submit(connection, packet(b"M", b"<>\0") + packet(b"E")) == Submission(
        b"\n", Envelope("", "mx.example.net", "192.0.2.1")
    )


def test_login_outlives_later_and_empty_macro_packets():
    login = packet(b"D", b"Mi\0\0{auth_authen}\0someone\0")
    envelope = submit(connected(), login + MAIL + packet(b"D", b"M") + packet(b"D") + END).envelope
    assert (envelope.login, envelope.queue_id) == ("someone", "4F3A")


def test_reuse_forgets_the_client_but_not_the_flags():
    connection = connected(offer() + CONNECT + packet(b"K"))
    reply, submission = connection.receive(MAIL + CONTENT + END)
    assert (reply, submission.envelope.client_address, submission.envelope.client_name) == (
        CONTINUE,
        "",
        "",
    )


@pytest.mark.parametrize(
    ("data", "name", "address"),
    [
        (b"[192.0.2.1]\x004\x01\x00192.0.2.1\0", "[192.0.2.1]", "192.0.2.1"),
        (b"host\x006\0\0IPv6:2001:db8::1\0", "host", "2001:db8::1"),
        (b"localhost\0L\0\0/run/socket\0", "localhost", "/run/socket"),
        (b"h\xff\0U", "h\\xff", ""),
    ],
)
def test_every_address_family(data, name, address):
    envelope = submit(connected(), packet(b"C", data) + MAIL + END).envelope
    assert (envelope.client_name, envelope.client_address) == (name, address)
