import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.dovecot.instance import DOVECOT, Dovecot
from tests.exim.instance import EXIM, Exim
from tests.next_hop import NextHop
from tests.postfix.instance import POSTFIX, Postfix
from tests.site import ROOT, Site
from tests.store import SERVER, Store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    """Python prefers a compiled module to its source, however old it is."""
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    for source in ROOT.glob("spamd/**/*.py"):
        library = source.with_suffix(suffix)
        if library.exists() and library.stat().st_mtime < source.stat().st_mtime:
            pytest.exit(f"{source} has changed since it was compiled; run `make test`", 2)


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


def _need(program, name):
    if not program:
        pytest.skip(f"{name} is not installed")
    if os.geteuid() != 0:
        pytest.skip(f"only root can start {name}")


@pytest.fixture
def postfix(folder):
    _need(POSTFIX, "Postfix")
    instance = Postfix(folder / "postfix")
    yield instance
    instance.stop()


@pytest.fixture
def dovecot(folder):
    _need(DOVECOT and Path("/usr/lib/dovecot/lmtp").exists(), "Dovecot with IMAP and LMTP")
    instance = Dovecot(folder)
    yield instance
    instance.stop()


@pytest.fixture
def exim(folder):
    _need(EXIM, "Exim with content scanning")
    instance = Exim(folder / "exim")
    yield instance
    instance.stop()


@pytest.fixture
def store(folder):
    if not SERVER:
        pytest.skip("neither Valkey nor Redis is installed")
    instance = Store(folder / "store")
    yield instance
    instance.stop()


@pytest.fixture
def spamc(new_site):
    """Runs SpamAssassin's client against the site."""
    if not shutil.which("spamc"):
        pytest.skip("spamc is not installed")

    def run(raw, *options):
        place = ["-F", os.devnull, "-d", "127.0.0.1", "-p", str(new_site.spamc_port)]
        command = ["spamc", *place, "--connect-retries=1", *options]
        done = subprocess.run(command, input=raw, capture_output=True, timeout=60, check=False)
        return done.returncode, done.stdout

    return run


@pytest.fixture
def next_hop():
    with NextHop() as server:
        yield server


@pytest.fixture
def without_root():
    """What to put before a command so that file modes bind it."""
    return [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=256m", "disk", tmp_path], check=False
    ).returncode:
        pytest.skip("only root can mount a file system")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)
