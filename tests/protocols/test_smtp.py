import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.mail.canonical import canonical
from spamd.protocols.smtp import xforward
from spamd.protocols.smtp.data import DataReader, DataWriter
from spamd.protocols.smtp.paths import address_in
from spamd.protocols.smtp.replies import MAX_REPLY_BYTES, ReplyError, extensions_in, split_reply

AWKWARD = st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b".", b"a", b"\xff"]), max_size=14).map(
    b"".join
)
CUTS = st.sets(st.integers(1, 40))


def pieces(data, cuts):
    places = sorted({0, len(data), *(cut for cut in cuts if cut < len(data))})
    return [data[start:stop] for start, stop in pairwise(places)]


def read(blocks):
    reader, blocks, content = DataReader(), iter(blocks), b""
    while reader.rest is None:
        content += reader.read(next(blocks))
    return content, reader.rest + b"".join(blocks)


def write(blocks):
    writer = DataWriter()
    return b"".join(map(writer.write, blocks)) + writer.end()


def stuffed(message):
    return (b"\r\n" + message).replace(b"\r\n.", b"\r\n..")[2:] + b".\r\n"


@settings(max_examples=1500)
@given(AWKWARD, CUTS, CUTS)
def test_only_bare_line_feeds_change_wherever_the_blocks_are_cut(text, cuts, other_cuts):
    message = text + b"\r\n"
    content, rest = read(pieces(stuffed(message) + b"QUIT\r\n", cuts))
    assert rest == b"QUIT\r\n"
    assert canonical(content) == canonical(message)
    expected = stuffed(re.sub(rb"(?<!\r)\n", b"\r\n", message))
    assert write(pieces(content, other_cuts)) == re.sub(rb"\r\.(?=\r)", b"\r..", expected)


@settings(max_examples=1000)
@given(AWKWARD, CUTS)
def test_no_content_ends_data_early_even_where_a_bare_cr_ends_a_line(content, cuts):
    lines = write(pieces(content, cuts)).splitlines()
    assert lines.index(b".") == len(lines) - 1


@pytest.mark.parametrize("cuts", [(), range(9)])
def test_the_end_of_an_empty_message_is_found(cuts):
    assert read(pieces(b".\r\nNOOP\r\n", cuts)) == (b"", b"NOOP\r\n")


@pytest.mark.parametrize(
    ("argument", "address"),
    [
        (b"FROM:<>", ""),
        (b'from: <"a>\\"b"@example.net> SIZE=1', '"a>\\"b"@example.net'),
        (b"FROM:<@a.example,@b.example:c@example.net>", "c@example.net"),
        (b"FROM:a@example.net BODY=7BIT", "a@example.net"),
        (b"FROM:<caf\xe9@example.net>", "caf\\xe9@example.net"),
        (b"FROM:<a@example.net>\rRCPT TO:<b@example.org>", None),
        (b"TO:<a@example.net>", None),
        (b"", None),
    ],
)
def test_address_for_the_log(argument, address):
    assert address_in(argument, b"FROM:") == address


def test_xforward_values_are_decoded():
    attributes = xforward.read_attributes(b"addr=IPv6:2001:db8::1 HELO=a+20b+2B NAME=[Unavailable]")
    values = [xforward.value_of(attributes, name) for name in (b"ADDR", b"HELO", b"NAME", b"PORT")]
    assert values == ["2001:db8::1", "a b+", "", ""]
    assert [xforward.read_attributes(bad) for bad in (b"", b"NAME", b"LOGIN=a")] == [None] * 3


@given(st.dictionaries(st.sampled_from(xforward.NAMES), st.binary(max_size=85)))
def test_xforward_passes_on_what_is_announced_in_commands_that_fit(attributes):
    passed = {}
    for command in xforward.commands(attributes, xforward.NAMES[1:]):
        assert re.fullmatch(rb"XFORWARD[ -~]{1,502}", command)
        passed |= xforward.read_attributes(command.removeprefix(b"XFORWARD"))
    assert passed == {name: value for name, value in attributes.items() if name != b"NAME"}


def test_an_xforward_value_that_postfix_would_refuse_is_unavailable():
    commands = xforward.commands({b"HELO": b"+" * 86}, xforward.NAMES)
    assert list(commands) == [b"XFORWARD HELO=[UNAVAILABLE]"]


def test_a_reply_is_read_to_its_last_line_and_holds_no_control_characters():
    data = b"250-a\r\n250-size 10\r\n250-x\x1b\ry\n250\r\n"
    for size in range(len(data)):
        assert split_reply(data[:size]) == (None, data[:size])
    reply, rest = split_reply(data + b"421")
    assert (reply, rest) == ((250, b"250-a\r\n250-size 10\r\n250-x  y\r\n250"), b"421")
    assert extensions_in(reply) == {b"SIZE": [b"10"], b"X": [b"Y"]}


@pytest.mark.parametrize("data", [b"* OK IMAP\r\n", b"2500 a\r\n", b"2" * MAX_REPLY_BYTES], ids=len)
def test_what_is_no_reply(data):
    with pytest.raises(ReplyError):
        split_reply(data)
