"""Build spamd with clang and AddressSanitizer, and give each parser to atheris."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import atheris

from bench.properties import PROPERTIES
from bench.tables import heading, row

_ROOT = Path(__file__).parent.parent
_BUILD = {"CC": "clang", "CFLAGS": "-O1 -fsanitize=address,fuzzer-no-link"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.fuzz", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROPERTIES, default=list(PROPERTIES))
    parser.add_argument("--seconds", type=int, default=600, help="for each parser")
    parser.add_argument("--at-once", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="spamd-fuzz-"))  # it stays, for what is found
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*install, _ROOT], env=os.environ | _BUILD, check=True)
    if not any(folder.rglob("*.so")):
        sys.exit("fuzz: nothing was compiled; on Debian, install clang and libclang-rt-dev")
    heading("Parser", "Inputs", "Findings")
    with ThreadPoolExecutor(arguments.at_once) as pool:
        passed = list(pool.map(lambda name: _fuzz(name, arguments.seconds, folder), arguments.only))
    sys.exit(not all(passed))


def _fuzz(name: str, seconds: int, folder: Path) -> bool:
    environment = os.environ | {
        "PYTHONPATH": f"{folder}:{_ROOT}",
        "PYTHONMALLOC": "malloc",  # or the sanitizer would not see where a small object ends
        "LD_PRELOAD": f"{atheris.path()}/asan_with_fuzzer.so",
        "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at its exit
    }
    log = folder / f"{name}.log"
    with log.open("wb") as output:
        command = [sys.executable, "-m", "bench.fuzz_one", name, str(seconds)]
        done = subprocess.run(command, cwd=folder, env=environment, stderr=output, check=False)
    counts = re.findall(rb"number_of_executed_units: (\d+)", log.read_bytes())
    row(name, f"{sum(map(int, counts)):,}", f"See {log}" if done.returncode else "None")
    return not done.returncode


main()
