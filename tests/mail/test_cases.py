"""Messages as real senders write them, each with what its reader would see or click."""

from pathlib import Path

import pytest

from spamd.mail.message import parse_mail

CASES = Path(__file__).with_name("cases")


def cases(kind):
    lines = (CASES / kind / "expected.tsv").read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines]
    return [pytest.param(CASES / kind / name, wanted, id=name) for name, wanted in rows]


@pytest.mark.parametrize(("path", "phrase"), cases("text"))
def test_the_text_that_a_reader_sees_is_read(path, phrase):
    mail = parse_mail(path.read_bytes())
    assert phrase in " ".join(f"{mail.subject} {mail.text}".split())


@pytest.mark.parametrize(("path", "host"), cases("links"))
def test_the_host_that_a_click_reaches_is_found(path, host):
    assert host in parse_mail(path.read_bytes()).link_hosts


def test_the_lines_of_an_svg_are_read_apart():
    image = b"<svg><text>Verify</text><text><![CDATA[your password]]></text></svg>"
    mail = parse_mail(b"Content-Type: image/svg+xml\n\n" + image)
    assert mail.text.split() == ["Verify", "your", "password"]


def test_the_target_of_an_amp_link_is_found():
    mail = parse_mail(b"\nhttps://viewer.example/amp/s/prize.example.com/x")
    assert mail.link_hosts == ["viewer.example", "prize.example.com"]
