"""Index files: lines of `spam PATH` or `ham PATH`."""

import os
from collections.abc import Iterator

_LABELS = {"spam": True, "ham": False}
_MAX_LINE = 8192


class IndexFileError(Exception):
    """An index file cannot be used; the message names the file and the line."""


def read_index(path: str) -> Iterator[tuple[bool, str]]:
    """Whether each entry is spam, and its path. Blank lines and # comments are skipped."""
    folder = os.path.dirname(path)
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
            words = line.strip().split(None, 1)
            if not words or words[0].startswith("#"):
                continue
            if "\0" in line:
                raise IndexFileError(f"{path}:{number}: not UTF-8 text; is it saved as UTF-16?")
            if len(words) != 2 or words[0].lower() not in _LABELS:
                raise IndexFileError(
                    f'{path}:{number}: expected "spam PATH" or "ham PATH", '
                    f"not {line.strip()[:80]!r}"
                )
            yield _LABELS[words[0].lower()], os.path.join(folder, words[1])
