"""Maildirs as a delivery agent and an IMAP server change them."""

import itertools
import os
from pathlib import Path

_NUMBERS = itertools.count()


class Mailbox:
    """Folders are named as on disk; "" is the inbox."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder("")

    def folder(self, name: str) -> Path:
        path = self.root / name
        if not (path / "cur").exists():
            for box in ("cur", "new", "tmp"):
                (path / box).mkdir(parents=True)
        return path

    def deliver(self, raw: bytes, folder: str = "", arrived: float | None = None) -> Path:
        path = self.folder(folder) / "new" / f"1767600000.M{next(_NUMBERS)}P1.mx,S={len(raw)}"
        path.write_bytes(raw)
        if arrived is not None:
            os.utime(path, (arrived, arrived))
        return path

    def move(self, path: Path, folder: str, flags: str = "S") -> Path:
        return path.rename(self.folder(folder) / "cur" / f"{path.name.partition(':')[0]}:2,{flags}")


def with_verdict(raw: bytes, probability: float, tag: float = 0.95) -> bytes:
    verdict = b"spam" if probability >= tag else b"ham"
    return b"X-Spam-Probability: %.4f\nX-Spam-Verdict: %s; model=0\n%s" % (
        probability,
        verdict,
        raw,
    )
