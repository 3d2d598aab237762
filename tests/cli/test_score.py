import math
import os
from pathlib import Path

import pytest

from tests.site import HAM, SPAM

SEPARATOR = b"From a@example.org Mon Jan  5 10:00:00 2026\n"


def test_lines_come_in_input_order(site):
    site.configure(thresholds={"reject": 0.99})
    folder = site.write("mail", [SPAM, HAM])
    (site.folder / "mbox").write_bytes(SEPARATOR + HAM + b"\n" + SEPARATOR + SPAM)
    lines = site.run("score", site.folder / "mbox", "-", folder, given=HAM).stdout.splitlines()
    ham, spam = (f"{site.score(raw)['probability']:.4f}" for raw in (HAM, SPAM))
    assert [line.split("\t") for line in lines] == [
        [ham, "ham", f"{site.folder}/mbox:1"],
        [spam, "reject", f"{site.folder}/mbox:2"],
        [ham, "ham", "-"],
        [spam, "reject", f"{folder}/0000"],
        [ham, "ham", f"{folder}/0001"],
    ]


def test_json(site):
    result = site.score(SPAM)
    assert list(result) == ["path", "probability", "log_odds", "verdict", "model"]
    assert result["probability"] == pytest.approx(1 / (1 + math.exp(-result["log_odds"])))
    assert result["model"] == site.train()


def test_scoring_obeys_the_model_not_the_configuration(site):
    before = site.score(SPAM)
    site.configure(training={"classifier": "naive-bayes", "ignore_headers": ["*"]})
    assert site.score(SPAM) == before


def test_missing_file_fails_but_the_rest_are_scored(site):
    done = site.run("score", "typo", site.write("mail", [HAM]), status=1)
    assert done.stderr == "spamd: typo: No such file or directory\n"
    assert done.stdout.split("\t")[1] == "ham"


@pytest.mark.parametrize("raw", [b"just words", b"Subject: binary\n\n" + b"\0\xff" * 100])
def test_any_text_or_message_that_is_named_gets_a_score(site, raw):
    assert 0 < site.score(raw)["probability"] < 1


def test_file_names_cannot_forge_lines(site):
    folder = site.write("mail", [])
    path = folder / os.fsdecode(b"a\n0.0000\tham\t\x1b\xff")
    path.write_bytes(SPAM)
    (line,) = site.run("score", folder).stdout.splitlines()
    assert [field.isprintable() for field in line.split("\t")] == [True] * 3
    assert site.scores(folder)[0]["path"] == str(path)


@pytest.mark.parametrize("command", ["score", "train", "serve"])
def test_wrong_usage_or_configuration_exits_with_2(site, command):
    assert "unrecognized" in site.run(command, "--wrong", status=2).stderr
    site.configure(workers="many")
    message = site.run(command, status=2).stderr.split("]: error: ")[-1]  # `serve` logs it
    assert message.startswith(f"{site.config}:")


def test_many_messages_give_the_same_lines_on_one_core_and_on_all(site):
    messages = [b"X-Number: %d\n%s" % (n, (HAM, SPAM)[n % 2]) for n in range(700)]
    files, mbox = site.write("many", [*messages, b"not mail"]), site.folder / "mbox"
    mbox.write_bytes(b"".join(b"From a Mon Jan  1 00:00:00 2024\n%s\n" % raw for raw in messages))
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    for path in (files, mbox):
        alone, spread = site.run("score", path, prefix=one_core), site.run("score", path)
        assert (alone.stdout, alone.stderr) == (spread.stdout, spread.stderr)
        assert spread.stdout.count("\n") == len(messages)


def test_a_large_mbox_among_many_files_keeps_its_place(site):
    files = site.write("many", [HAM] * 300)
    names = sorted(map(str, files.iterdir()))
    one = b"From a Mon Jan  1 00:00:00 2024\n%s%s\n" % (SPAM, b"more text\n" * 2000)
    Path(names[100]).write_bytes(one * 300)
    names[100:101] = [f"{names[100]}:{number}" for number in range(1, 301)]
    assert [each["path"] for each in site.scores(files)] == names
