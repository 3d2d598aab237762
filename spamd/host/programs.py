"""Ask the host's other programs about their configuration."""

import os
import shutil
import subprocess

_PATIENCE_SECONDS = 30


def find_program(name: str) -> str | None:
    """Only root has the sbin folders on its PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")


def output_of(name: str, *arguments: str) -> str | None:
    """None if the program is missing, or fails."""
    if not (program := find_program(name)):
        return None
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_PATIENCE_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout).strip()
