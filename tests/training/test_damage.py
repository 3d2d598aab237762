"""Samples and databases that cannot be read."""

import re
import sqlite3
from contextlib import closing

import pytest

from spamd.cli.terminal import progress
from spamd.config.load import load_settings
from spamd.mail import message
from spamd.training.fitting import Fitter
from spamd.training.store.fits import learnt_from
from spamd.training.store.session import open_store
from tests.site import MISSED_SPAM, SPAM

IN_HTML = SPAM.replace(b"\n\n", b"\nContent-Type: text/html\n\n", 1)


def test_a_long_reference_in_a_style_stops_no_training(site):
    site.report(IN_HTML + b'<p style="&#%s;">' % (b"9" * 4400))
    assert site.status(1)["model"]["spam_samples"] == 51


def test_a_sample_that_raises_is_skipped_and_named(site, monkeypatch):
    site.report(IN_HTML)
    monkeypatch.setattr(message, "read_page", lambda *_: 1 / 0)
    settings, skips = load_settings(site.config), []
    with open_store(settings.state_dir, pytest.fail, dry_run=True) as store:
        labels = learnt_from(store.labels.all())
        with Fitter(store, settings, skips.append, progress).prepared(labels) as fit:
            assert fit("Fitting", ()).summary.spam_samples == 50
    (skip,) = skips
    assert re.fullmatch(rf"sample \w{{48}}, from {site.folder}/reported", skip.path)


def test_a_damaged_index_is_named_and_rebuilt(site):
    path = site.state / "samples.sqlite"
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'sqlite_autoindex_outlines_1'"
        (page,) = database.execute(query).fetchone()
        (size,) = database.execute("PRAGMA page_size").fetchone()
    content = bytearray(path.read_bytes())
    content[page * size - 10] ^= 1
    path.write_bytes(content)
    reported = site.write("reported", [MISSED_SPAM])
    assert "damaged index" in site.run("train", "--spam", reported, status=1).stderr
    assert site.learn("--spam", reported) == (51, 50, 0, 0)
