"""SpamAssassin's own client, and the programs that call it."""

import json
import os
import re
import shutil
import subprocess
import zlib

import pytest

from tests.site import AWKWARD_HAM, FORGED, HAM, SPAM, on_the_wire, ours, snippet

FROM_LINE = b"From from@example.net Mon Jan  5 10:00:00 2026\n"


@pytest.fixture
def served(site):
    site.listen("spamc")
    site.serve()
    return site


def test_each_mode_has_its_usual_output_and_exit_code(served, spamc):
    status, points = spamc(SPAM, "-c")
    assert status == 1
    assert float(points.removesuffix(b"/5.0\n")) >= 5
    assert re.fullmatch(rb"0 -\d+\.\d/5\.0\n", b"%d %s" % spamc(HAM, "-c"))
    assert (spamc(SPAM, "-y"), spamc(HAM, "-y")) == ((0, b"SPAMD_SPAM"), (0, b"SPAMD_HAM"))
    score = served.score(SPAM)
    report = "probability={probability:.4f} verdict=spam model={model}\n".format(**score).encode()
    status, full = spamc(SPAM, "-R")
    assert (status, full.startswith(points + report)) == (0, True)
    phrases = json.loads(served.run("explain", "--json", given=SPAM).stdout)["phrases"]
    assert "{log_odds:+.2f} {group} {text}\n".format(**phrases[0]).encode() in full
    assert b"verdict=ham" in spamc(HAM, "-R")[1]
    assert spamc(SPAM, "-r")[1] == full.removeprefix(points)
    assert spamc(HAM, "-r") == (0, b"")
    assert [spamc(raw, "-E")[0] for raw in (HAM, SPAM)] == [0, 1]
    assert spamc(b"", "-K") == (0, b"SPAMD/1.5 0\n")
    assert served.ask(b"SKIP SPAMC/1.5\r\n\r\n") == b""
    assert "spamc=CHECK user=" in served.log()


def test_mail_comes_back_marked_and_otherwise_the_same(served, spamc):
    for raw in (SPAM, on_the_wire(SPAM), AWKWARD_HAM, FROM_LINE + HAM):
        status, marked = spamc(raw, "-x")
        assert (status, marked) == spamc(raw, "-x", "--headers")
        assert ours(marked) == served.headers_for(raw)
        assert re.sub(rb"(?m)^X-Spam-.*\n", b"", marked) == raw
        assert marked.count(b"\r\n") in (0, marked.count(b"\n"))
        assert marked.startswith(FROM_LINE) == raw.startswith(FROM_LINE)
    assert spamc(FORGED + SPAM) == spamc(SPAM)
    assert re.search(
        rb"\nX-Spam-Flag: YES\nX-Spam-Status: Yes, score=\S+ required=5.0\n", spamc(SPAM)[1]
    )


def test_large_mail_is_sent_only_with_the_size_option(served, spamc):
    large = FORGED + HAM + b"A line of padding.\n" * 300_000
    assert spamc(large) == (0, large)
    status, marked = spamc(large, "-x", "-s", "100000000")
    assert (status, len(ours(marked)), marked.endswith(large[len(FORGED) :])) == (0, 2, True)


def test_a_fault_passes_the_mail_on_or_gives_an_exit_code(site, spamc):
    site.listen("spamc")
    assert spamc(HAM) == (0, HAM)
    assert spamc(HAM, "-x")[0] == os.EX_UNAVAILABLE
    site.configure(scan={"on_fault": "tempfail"})
    site.spoil_model()
    site.serve()
    assert spamc(HAM) == (0, HAM)
    assert spamc(HAM, "-x")[0] > 1
    assert re.fullmatch(rb"SPAMD/1.0 75 [ -~]+\r\n", site.ask(b"CHECK SPAMC/1.5\r\n\r\n" + HAM))


def test_with_no_model_nothing_is_spam_and_forged_headers_still_go(new_site, spamc):
    new_site.listen("spamc")
    new_site.serve()
    assert spamc(SPAM, "-c") == (0, b"0.0/5.0\n")
    assert spamc(FORGED + SPAM) == (0, b"X-Spam-Verdict: unscored; reason=no-model\n" + SPAM)


def test_harakas_request_gets_the_score_of_the_bare_message(served):
    request = b"HEADERS SPAMC/1.4\r\nUser: default\r\n\r\nX-Envelope-From: from@example.net\r\n"
    request += b"X-Haraka-UUID: 8A1F.1\r\nX-Haraka-Relay: true\r\n"
    head, _, headers = served.ask(request + on_the_wire(SPAM)).partition(b"\r\n\r\n")
    assert re.search(rb"\nSpam: True ; \d+\.\d / 5\.0$", head)
    assert ours(headers) == served.headers_for(SPAM)


def test_compressed_mail_gets_the_same_plain_reply(served):
    """Debian builds spamc without zlib."""
    packed = zlib.compress(AWKWARD_HAM)
    head = b"PROCESS SPAMC/1.5\r\nCompress: zlib\r\nContent-length: %d\r\n\r\n" % len(packed)
    assert served.ask(head + packed) == served.ask(b"PROCESS SPAMC/1.5\r\n\r\n" + AWKWARD_HAM)
    assert served.ask(head + packed).endswith(AWKWARD_HAM)


def test_an_error_is_one_line_even_while_the_client_goes_on_writing(served):
    reply = served.ask(b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + HAM * 20_000)
    assert reply == b"SPAMD/1.0 76 the compressed message is damaged\r\n"
    assert "answering 76" in served.log()


def test_documented_procmail_recipe_files_only_spam(served, spamc):
    if not shutil.which("procmail"):
        pytest.skip("procmail is not installed")
    recipe = snippet("procmailrc", {"spamc": f"spamc -d 127.0.0.1 -p {served.spamc_port}"})
    (served.folder / "rc").write_text(f"MAILDIR={served.folder}\nDEFAULT=Inbox\n{recipe}")
    for raw, box in ((HAM, "Inbox"), (FORGED + SPAM, "Junk")):
        subprocess.run(["procmail", "-m", served.folder / "rc"], input=FROM_LINE + raw, check=True)
        assert ours((served.folder / box).read_bytes()) == served.headers_for(raw)
