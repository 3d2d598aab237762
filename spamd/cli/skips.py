"""Name what a command could not read, and remember it for the exit status."""

from spamd.cli.terminal import FAILED, warn
from spamd.mailboxes.paths import Skip


class Skips:
    def __init__(self) -> None:
        self.count = 0
        self.status = 0

    def __call__(self, skip: Skip) -> None:
        self.count += 1
        if skip.is_failure:
            self.status = FAILED
        warn(f"{skip.path}: {'' if skip.is_failure else 'skipped: '}{skip.cause}")
