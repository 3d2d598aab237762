"""How many cores this process can keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_QUOTA_FILES = {"": ("cpu.max",), "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}
"""By the controller's name, which is empty in version 2 of control groups."""


def available_cores(root: Path = Path("/")) -> int:
    """A container's --cpus and a unit's CPUQuota leave the affinity as it is."""
    return min((len(os.sched_getaffinity(0)), *_quotas(root)))


def _quotas(root: Path) -> Iterator[int]:
    lines = []
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, path in (line.split(":", 2) for line in lines):
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            for group in (Path(path), *Path(path).parents):
                folder = root / "sys/fs/cgroup" / controller / group.relative_to("/")
                with suppress(OSError, ValueError):  # no such file, or "max"
                    text = " ".join(
                        (folder / name).read_text() for name in _QUOTA_FILES[controller]
                    )
                    quota, period = map(int, text.split())
                    if quota > 0:
                        yield math.ceil(quota / period)
