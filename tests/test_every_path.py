"""What must hold however a message comes: one score, and a signature that still verifies."""

import base64
import re
import subprocess

import dkim
import pytest

from bench import corpus
from tests.postfix.instance import RECIPIENT
from tests.site import FORGED, HAM, on_the_wire, ours, wait_for

# Postfix takes its first line, "From  : ...", for an mbox's and renames it.
REWRITTEN_BY_POSTFIX = {"rfc2822/example13.eml"}


def start(site, postfix, position):
    next_hop = f"127.0.0.1:{postfix.return_port}"
    site.listen("milter", "proxy", "spamc", next_hop=next_hop, position=position)
    site.serve()
    postfix.start(site.port, (position, site.proxy_port), milter_default_action="tempfail")


def probability(text):
    return re.search(r"(?i)probability(?:=|: )(\S+)", text)[1]


def test_all_shared_mail_has_one_probability(new_site, postfix, corpora):
    site, entries = new_site, corpus.load(corpora / "spamassassin/index")
    samples = sorted((corpora / "mail-format-samples").rglob("*.eml"))
    paths = [*(entry.path for entry in entries), *samples]
    assert len(entries) > 6000
    assert len(samples) > 70
    # Few samples, so that most probabilities are far from 0 and 1 and show small differences.
    site.train("--index", corpus.write_index(entries[::25], site.folder / "few"))
    expected = [f"{score['probability']:.4f}" for score in site.scores(*paths)]
    raws = [path.read_bytes() for path in paths]
    start(site, postfix, "after-queue")

    def differing(found):
        triples = zip(paths, expected, found, strict=True)
        return {"/".join(path.parts[-2:]) for path, one, other in triples if one != other}

    def delivered():
        """In the order of sending."""
        wait_for(lambda: len(postfix.delivered()) == len(raws), lambda: "deliveries", 300)
        copies = [path.read_bytes() for path in postfix.delivered()]
        for path in postfix.delivered():
            path.unlink()
        return sorted(copies, key=lambda raw: int(re.match(rb"Return-Path: <(\d+)", raw)[1]))

    replies = (site.ask(b"REPORT SPAMC/1.5\r\n\r\n" + raw) for raw in raws)
    assert differing(probability(reply.decode()) for reply in replies) == set()
    for connect, exceptions in ((site.smtp, set()), (postfix.connect, REWRITTEN_BY_POSTFIX)):
        with connect() as client:
            for number, raw in enumerate(raws):
                client.sendmail(f"{number}@example.net", RECIPIENT, on_the_wire(raw))
        copies = delivered()
        assert differing(probability(ours(raw)[0]) for raw in copies) == exceptions
        files = sorted(site.write("delivered", copies).iterdir())
        again = [f"{score['probability']:.4f}" for score in site.scores(*files)]
        assert differing(again) == exceptions


@pytest.fixture(scope="module")
def signed():
    """A message, and a function that verifies a copy of it."""
    key = subprocess.check_output(["openssl", "genrsa", "-traditional", "2048"])
    command = ["openssl", "rsa", "-pubout", "-outform", "DER"]
    public = subprocess.run(command, input=key, capture_output=True, check=True).stdout
    record = b"v=DKIM1; k=rsa; p=" + base64.b64encode(public)
    header = b"X-Tight:no space\nX-Folded:  one \n\ttwo\nX-Long: " + b"w" * 1500 + b"\n"
    raw = on_the_wire(header + HAM + b".\n..dots \n\xe9\n" + b"long" * 400 + b"\n\n")
    names = [b"from", b"to", b"subject", b"x-tight", b"x-folded", b"x-long"]
    options = {"canonicalize": (b"simple", b"simple"), "include_headers": names}

    def verifies(copy):
        return dkim.verify(on_the_wire(copy), dnsfunc=lambda *_, **__: record)

    raw = dkim.sign(raw, b"test", b"example.net", key, **options) + raw
    assert not verifies(raw.replace(b"Tight:no", b"Tight: no"))
    return on_the_wire(FORGED) + raw, verifies


@pytest.mark.parametrize("position", ["before-queue", "after-queue"])
def test_dkim_survives_postfix(site, postfix, signed, position):
    raw, verifies = signed
    start(site, postfix, position)
    for port in (postfix.port, postfix.proxied_port):
        with postfix.connect(port) as client:
            copy = postfix.deliver(raw, client)
        assert len(ours(copy)) == 2
        assert verifies(copy)


def test_dkim_survives_spamc_and_exim(site, spamc, exim, signed):
    raw, verifies = signed
    site.listen("spamc")
    site.serve()
    exim.start(site.spamc_port)
    for copy in (spamc(raw)[1], spamc(raw, "--headers")[1], exim.deliver(raw)):
        assert len(ours(copy)) == 2
        assert verifies(copy)
