"""Get a password or a token from the file or the command that a setting names."""

import shlex
import subprocess
from pathlib import Path


class PasswordError(Exception):
    """The message names the file or the program and the cause, and never quotes the secret."""


def read_password(path: str, kind: str = "password") -> str:
    try:
        return _only_line(Path(path).read_bytes(), path, f"must hold one line, the {kind}")
    except OSError as error:
        raise PasswordError(f"{path}: {error.strerror}") from None


def fetch_token(command: list[str], timeout: float) -> str:
    """What the command writes to standard error is dropped, since it may quote the token."""
    program = command[0]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=False
        )
    except OSError as error:
        raise PasswordError(f"cannot run {program}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise PasswordError(f"{program}: gave no token in {timeout:g} seconds") from None
    if done.returncode:
        raise PasswordError(f"{program}: exited with {done.returncode}; run it by hand to see why")
    return _only_line(done.stdout, program, "must print one line, the token")


def check_command(command: str | None) -> None:
    """Raises ValueError if it is empty, or has an open quote."""
    if command is not None and not shlex.split(command):
        raise ValueError("no program")


def _only_line(data: bytes, origin: str, rule: str) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError:
        raise PasswordError(f"{origin}: not UTF-8 text") from None
    lines = [line for line in text.replace("\r", "\n").split("\n") if line.strip()]
    if len(lines) != 1:
        raise PasswordError(f"{origin}: {rule}")
    return lines[0]
