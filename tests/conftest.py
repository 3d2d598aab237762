import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything is installed, so a skip would hide a test that did not run."""
    report = yield
    if report.skipped and os.environ.get("SPAMD_FAIL_ON_SKIP"):
        report.outcome = "failed"
        report.longrepr = f"skipped, with SPAMD_FAIL_ON_SKIP set: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("SPAMD_CORPORA"):
        pytest.skip("SPAMD_CORPORA is not set")
    return Path(os.environ["SPAMD_CORPORA"]).absolute()


@pytest.fixture
def folder():
    """Short enough for a unix socket, unlike tmp_path, and open to Postfix's own users."""
    with tempfile.TemporaryDirectory(prefix="spamd-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def new_site(folder):
    """A site with no samples and no model."""
    site = Site(folder)
    yield site
    site.stop()


@pytest.fixture(scope="session")
def trained_state(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("trained"))
    site.learn_examples()
    yield site.state
    shutil.rmtree(site.state)


@pytest.fixture
def site(new_site, trained_state):
    """A site that has learnt the example mail."""
    shutil.copytree(trained_state, new_site.state)
    return new_site
