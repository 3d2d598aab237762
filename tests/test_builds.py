"""The compiled modules, against the same source in the interpreter."""

import json
import shutil
import sys

import pytest

from bench import corpus
from spamd.classify.build import IS_COMPILED
from tests.site import ROOT, SPAM, Site


class UncompiledSite(Site):
    def __init__(self, folder):
        folder.mkdir()
        shutil.copytree(ROOT / "spamd", folder / "spamd", ignore=shutil.ignore_patterns("*.so"))
        super().__init__(folder)

    def command(self, name, *arguments, days=0):
        program = ["env", f"PYTHONPATH={self.folder}", sys.executable, "-P", "-m", "spamd"]
        return [*program, name, "-c", self.config, *arguments]


@pytest.fixture
def uncompiled(folder):
    if not IS_COMPILED:
        pytest.skip("there is no compiled build to compare with")
    site = UncompiledSite(folder / "uncompiled")
    yield site
    site.stop()


def test_both_learn_the_same_model_and_give_the_same_scores(new_site, uncompiled, corpora):
    steps = {"spamassassin": 60, "modern-collected": 30, "modern-mailbox": 10}
    entries = [e for name, n in steps.items() for e in corpus.load(corpora / name / "index")[::n]]
    learnt = corpus.write_index(entries[::3], new_site.folder / "index")
    paths = [
        *(entry.path for entry in entries),
        *sorted(corpora.glob("mail-format-samples/*/*.eml")),
        *sorted(ROOT.glob("tests/mail/cases/*/*.eml")),
    ]
    results = []
    for site in (new_site, uncompiled):
        site.configure(training={"min_samples": 10})
        site.train("--force", "--index", learnt)
        explained = [site.run("explain", "--json", path).stdout for path in paths[:200:50]]
        phrases = [json.loads(each)["phrases"] for each in explained]
        results.append((site.run("score", "--json", *paths).stdout.splitlines(), phrases))
    assert len(results[0][0]) == len(paths) > 250
    assert results[0] == results[1]  # with the model's id, and every digit of the log-odds


def test_check_and_the_log_say_how_to_get_the_fast_one(site, uncompiled):
    assert site.run("check", "build").stdout == "ok      build: spamd is compiled\n"
    assert "apt-get install gcc python3-dev" in uncompiled.run("check", "build").stdout
    shutil.copytree(site.state, uncompiled.state)
    for each in (site, uncompiled):
        each.serve()
        assert each.send(SPAM).headers["X-Spam-Verdict"].startswith("spam")
        assert ("is not compiled" in each.log()) == (each is uncompiled)
