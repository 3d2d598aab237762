"""Read a password from the file that a setting names."""

from pathlib import Path


class PasswordError(Exception):
    """The message names the file and the cause, and never quotes the file."""


def read_password(path: str) -> str:
    try:
        lines = Path(path).read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise PasswordError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise PasswordError(f"{path}: not UTF-8 text") from None
    passwords = [line for line in lines if line.strip()]
    if len(passwords) != 1:
        raise PasswordError(f"{path}: must hold one line, the password")
    return passwords[0]
