"""This host's Dovecot, as doveconf shows it."""

import re
from dataclasses import dataclass, field

from spamd.host.programs import output_of

_VERSION = re.compile(r"(?m)^# (\d+)\.(\d+)\.")
_SETTING = re.compile(r"(\S+) =(?: (.*))?")
_OPENING = re.compile(r'(\S+)(?: "?(.*?)"?)? \{')


@dataclass(frozen=True, slots=True)
class Block:
    """As in `namespace inbox { }`. The whole configuration is one, too."""

    kind: str = ""
    name: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    blocks: list["Block"] = field(default_factory=list)

    def all(self, kind: str) -> list["Block"]:
        return [block for block in self.blocks if block.kind == kind]

    def settings_of(self, kind: str) -> dict[str, str]:
        return {name: value for each in self.all(kind) for name, value in each.settings.items()}


@dataclass(frozen=True, slots=True)
class Dovecot:
    major: int
    minor: int
    configuration: Block

    @property
    def version(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def has_old_syntax(self) -> bool:
        """2.4 has renamed most settings, and stops at the old names."""
        return (self.major, self.minor) < (2, 4)

    @property
    def namespace(self) -> Block:
        """The one with the users' own folders."""
        spaces = self.configuration.all("namespace")
        own = (each for each in spaces if each.settings.get("inbox") == "yes")
        return next(own, Block("namespace", "inbox"))

    def junk_folders(self) -> dict[str, bool]:
        """By name, whether Dovecot makes that folder for every user."""
        return self._folders_for("junk")

    def other_special_folders(self) -> list[str]:
        """The names of Trash, Sent and Drafts."""
        return [name for use in ("trash", "sent", "drafts") for name in self._folders_for(use)]

    def _folders_for(self, use: str) -> dict[str, bool]:
        return {
            each.settings.get("name", each.name): each.settings.get("auto", "no") != "no"
            for each in self.namespace.all("mailbox")
            if f"\\{use}" in each.settings.get("special_use", "").lower()
        }


def find_dovecot() -> Dovecot | None:
    """None if it is not installed, or its configuration is broken."""
    # -n would leave out mailbox_list_layout = fs, which is the default for all but Maildirs.
    text = output_of("doveconf", "-N") or ""
    if not (version := _VERSION.search(text)):
        return None
    open_blocks = [Block()]
    for line in map(str.strip, text.splitlines()):
        if setting := _SETTING.fullmatch(line):
            open_blocks[-1].settings[setting[1]] = setting[2] or ""
        elif opening := _OPENING.fullmatch(line):
            block = Block(kind=opening[1], name=opening[2] or "")
            open_blocks[-1].blocks.append(block)
            open_blocks.append(block)
        elif line == "}" and len(open_blocks) > 1:
            open_blocks.pop()
    return Dovecot(int(version[1]), int(version[2]), open_blocks[0])
