import re
import shutil
import subprocess
import sys

import pytest

from spamd.host.units import SOCKET_UNITS
from tests.site import ROOT

pytestmark = pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="systemd is not installed"
)


def test_systemd_analyze_verify_is_clean(tmp_path):
    for unit in ROOT.glob("systemd/*"):  # it insists that the program is there
        text = unit.read_text().replace("/opt/spamd-filter/current", sys.prefix)
        (tmp_path / unit.name).write_text(text)
    done = subprocess.run(
        ["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, check=False
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


@pytest.mark.parametrize("unit", [path.name for path in ROOT.glob("systemd/*.service")])
def test_exposure_is_two_at_most(unit):
    command = ["systemd-analyze", "security", "--offline=true", ROOT / "systemd" / unit]
    rating = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", rating)[1]) <= 2.0


def test_init_and_check_know_where_each_socket_unit_listens():
    listening = {
        re.search(r"ListenStream=(.*)", unit.read_text())[1]: unit.name
        for unit in ROOT.glob("systemd/*.socket")
    }
    assert listening == {key.removeprefix("unix:"): unit for key, unit in SOCKET_UNITS.items()}
