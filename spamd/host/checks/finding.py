"""What a check is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spamd.config.settings import Settings


@dataclass(frozen=True, slots=True)
class Installation:
    settings: Settings
    config_file: Path | None


@dataclass(frozen=True, slots=True)
class Finding:
    level: Literal["ok", "note", "failed"]
    text: str
    remedy: str = ""
