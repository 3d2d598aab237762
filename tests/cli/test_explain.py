import json
import os
import pty
import re
import subprocess

import pytest

from spamd.mail.headers import message_id
from tests.site import HAM, MISSED_SPAM, NEXT_SPAM, SPAM

HOSTILE = b"Subject: =?utf-8?q?=1B]0;title=07_[bold]caf=C3=A9?=\n\nPrize \x1b[2J[red]payout\n"


def explained(site, *arguments, **options):
    return json.loads(site.run("explain", "--json", *arguments, **options).stdout)


def test_json_has_the_score_its_parts_and_the_text(site):
    raw = SPAM.replace(b"text/plain", b"text/html") + b"<!-- unseen --><b>caf&eacute;</b>"
    result = explained(site, site.write("mail", [raw]) / "0000")
    assert result | site.score(raw) == result | {"path": "-"}
    assert sum(part["log_odds"] for part in result["parts"]) == pytest.approx(result["log_odds"])
    assert result["subject"] == "Congratulations, lucky winner"
    assert result["text"].endswith("expires!\ncafé")
    assert not result["model_changed"]


def test_the_printed_rows_add_up_too(site):
    output = site.run("explain", "--top", "3", "-", given=MISSED_SPAM).stdout
    groups = [
        [float(number) for number in re.findall(r"(?m)^ +([+-]\d+\.\d\d) ", group)]
        for group in re.split(r"(?m)^(?= {2,3}[+-])", output)[1:]
    ]
    total = sum(subtotal for subtotal, *_ in groups)
    assert total == pytest.approx(site.score(MISSED_SPAM)["log_odds"], abs=0.04)
    assert 4 <= max(map(len, groups)) <= 8  # the subtotal, three rows each way, and the rest
    for subtotal, *rows in groups:
        assert not rows or sum(rows) == pytest.approx(subtotal, abs=0.04)


def test_on_a_terminal_the_text_is_tinted_and_stays_text(site):
    ours, theirs = pty.openpty()
    command = site.command("explain", site.write("mail", [HOSTILE]) / "0000")
    subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"TERM": "xterm-256color"})
    os.close(theirs)
    with open(ours, "rb", 0) as terminal:
        output = terminal.read(1 << 16)
    assert re.search(rb"\x1b\[30;48;[\d;]+mpayout", output)
    plain = re.sub(rb"\x1b\[[\d;]*m", b"", output)
    assert b"\x1b" not in plain
    assert rb"\x1b[2J[red]payout" in plain


def test_a_message_id_is_found_in_a_folder_and_then_among_the_samples(site):
    box = site.mailbox("one")
    site.configure(training={"ham": [str(box.root)], "spam": [f"{box.root}/.Junk"]})
    first = site.score(MISSED_SPAM)
    marks = "".join(f"{line}\n" for line in site.headers_for(MISSED_SPAM)).encode()
    box.deliver(HAM)
    path = box.deliver(marks + MISSED_SPAM)
    wanted = message_id(MISSED_SPAM).decode()
    result = explained(site, "--message-id", wanted.strip("<>"))
    assert (result["path"], result["model_changed"]) == (str(path), False)

    path = box.move(path, ".Junk")
    site.train()
    then = f"gave {first['probability']:.4f}"
    assert f"since delivery: model {first['model']} {then}" in site.run("explain", path).stdout
    path.unlink()
    assert f"an earlier one {then}" in site.run("explain", "--message-id", wanted).stdout
    assert (
        explained(site, "--message-id", wanted)["log_odds"] == site.score(MISSED_SPAM)["log_odds"]
    )
    missing = site.run("explain", "--message-id", message_id(NEXT_SPAM).decode(), status=1)
    assert "no sample and no configured folder" in missing.stderr


def test_errors_name_their_cause(new_site):
    assert "spamd train" in new_site.run("explain", "-", given=SPAM, status=1).stderr
