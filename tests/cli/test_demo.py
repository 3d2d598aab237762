import os
import re
import subprocess
import sys


def test_demo_learns_from_one_report_and_leaves_nothing(folder):
    environment = os.environ | {"TMPDIR": str(folder)}
    output = subprocess.check_output(
        [sys.executable, "-m", "spamd", "demo"], text=True, env=environment
    )
    before, after = output.split("moves the missed spam")
    assert re.search(r"awaits your signature\n +X-Spam-Probability: 0\.\d{4}\n", before)
    assert re.search(
        r"awaits your signature\n +Rejected at probability (0\.99|1\.00)\d\d: 550", after
    )
    assert not list(folder.iterdir())
