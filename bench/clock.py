"""Run a spamd command as if it were later: `python -m bench.clock SECONDS COMMAND...`."""

import sys
import time

from spamd.cli.main import main

if __name__ == "__main__":
    ahead, real = int(float(sys.argv.pop(1)) * 1e9), time.time_ns
    time.time_ns = lambda: real() + ahead
    time.time = lambda: time.time_ns() / 1e9
    sys.exit(main())
