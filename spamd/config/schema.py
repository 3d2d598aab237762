"""The settings as a table, for code that treats them all alike."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from msgspec.structs import fields

from spamd.config.kinds import Section
from spamd.config.settings import Settings


@dataclass(frozen=True, slots=True)
class Setting:
    name: str
    """With its sections, as in "thresholds.tag"."""
    type: Any
    default: Any
    description: str
    expects: str
    path: bool = False
    """Whether a relative value starts from the configuration file's folder."""
    addresses: bool = False
    """Whether a value with an @ and no slash is a mail address, and so not a path."""
    check: Callable[[Any], object] | None = None
    """Raises ValueError for an item that its type alone lets through."""
    restart: bool = False
    """Whether a reload leaves it as it was."""
    quoted: bool = False
    """Whether each item must be in quotes."""

    @property
    def default_text(self) -> str:
        return _as_yaml(self.default)

    @property
    def manual_entry(self) -> str:
        restart = " A change needs a restart." if self.restart else ""
        return f"{self.description} Takes {self.expects}.{restart}"

    def text_in(self, settings: Settings) -> str:
        return _as_yaml(attrgetter(self.name)(settings))


def _as_yaml(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def all_settings(defaults: Section | None = None, prefix: str = "") -> Iterator[Setting]:
    defaults = defaults or Settings()
    for field in fields(defaults):
        default = getattr(defaults, field.name)
        if isinstance(default, Section):
            yield from all_settings(default, f"{prefix}{field.name}.")
        else:
            about = field.type.__metadata__[-1]
            yield Setting(
                prefix + field.name, field.type, default, about.description, **about.extra
            )
