"""Fuzz one of the parsers with atheris: python -m bench.fuzz NAME [SECONDS]."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spamd.mail", "spamd.protocols", "spamd.training"]):
    from bench.properties import PIECES, PROPERTIES


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in PROPERTIES:
        sys.exit(f"{__doc__} NAME is one of {', '.join(PROPERTIES)}.")
    name, seconds = (*sys.argv[1:], 600)[:2]
    words = Path(tempfile.mkdtemp(prefix="spamd-fuzz-"), "words")
    words.write_text(
        "".join('"{}"\n'.format("".join(f"\\x{byte:02x}" for byte in each)) for each in PIECES)
    )
    options = f"-max_total_time={seconds} -max_len=2000 -timeout=10 -print_final_stats=1"
    atheris.Setup(
        [name, f"-dict={words}", f"-artifact_prefix={words.parent}/", *options.split()],
        PROPERTIES[name],
    )
    atheris.Fuzz()


main()
