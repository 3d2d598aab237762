"""Give one parser to atheris, in the current folder. `bench.fuzz` starts this for each."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spamd"]):
    from bench.properties import PROPERTIES, pieces_for


def main() -> None:
    name, seconds = sys.argv[1:]
    words = ("".join(f"\\x{byte:02x}" for byte in each) for each in pieces_for(name))
    Path(f"{name}.words").write_text("".join(f'"{word}"\n' for word in words))
    options = f"-max_total_time={seconds} -max_len=2000 -len_control=20 -timeout=20"
    atheris.Setup(
        [name, f"-dict={name}.words", "-print_final_stats=1", *options.split()], PROPERTIES[name]
    )
    atheris.Fuzz()


main()
