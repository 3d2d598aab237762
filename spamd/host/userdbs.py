"""What Dovecot's user databases say of the users, as far as that shows without asking a server."""

import os
import pwd
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spamd.host.dovecot import Block, Dovecot

_FIELD = re.compile(r"(\w+)=((?>%\{[^}]*\}|\S)*)")
_PEOPLE = range(1000, 60000)  # by uid
_USUAL_HOMES = (
    "/home/*",
    *(
        f"{top}/*{more}"
        for top in ("/var/vmail", "/srv/vmail", "/home/vmail", "/var/mail/vhosts")
        for more in ("/*", "")
    ),
)
"""For users in SQL or LDAP, whose homes the configuration does not show."""


@dataclass(frozen=True, slots=True)
class Userdb:
    homes: list[str]
    """With wildcards or Dovecot's variables for the users' names."""
    fields: dict[str, str]
    """They override the settings of the same names."""


def user_databases(dovecot: Dovecot) -> list[Userdb]:
    mail_home = dovecot.configuration.settings.get("mail_home", "")
    # A prefetch database only repeats what another has.
    blocks = [each for each in dovecot.configuration.all("userdb") if _driver(each) != "prefetch"]
    return [_userdb(block, mail_home) for block in blocks or [Block("userdb", "static")]]


def _userdb(block: Block, mail_home: str) -> Userdb:
    defaults, overrides = _fields(block)
    fallback = defaults.get("home", mail_home)
    if overrides.get("home", "").startswith("/"):
        homes = [overrides["home"]]
    elif _driver(block) == "static":
        homes = [fallback]
    elif _driver(block) in ("passwd", "passwd-file"):
        homes = [home or fallback for home in _listed_homes(block)] or [fallback]
    else:
        homes = [fallback, *_USUAL_HOMES]
    known = [home for home in dict.fromkeys(homes) if home.startswith("/")]
    return Userdb(known or list(_USUAL_HOMES), defaults | overrides)


def _driver(block: Block) -> str:
    return block.settings.get("driver", block.name)


def _fields(block: Block) -> tuple[dict[str, str], dict[str, str]]:
    """Those that yield to what the database has for a user, and those that override it."""
    settings = block.settings
    static = settings.get("args", "") if _driver(block) == "static" else ""
    defaults = dict(_FIELD.findall(settings.get("default_fields", "")))
    overrides = dict(_FIELD.findall(f"{static} {settings.get('override_fields', '')}"))
    for name, value in block.settings_of("fields").items():  # since 2.4
        (defaults if name.endswith(":default") else overrides)[name.partition(":")[0]] = value
    return defaults, overrides


def _listed_homes(block: Block) -> Iterator[str]:
    """Empty for a user who has none."""
    if _driver(block) == "passwd":
        yield "/home/*"
        people = (each for each in pwd.getpwall() if each.pw_uid in _PEOPLE)
        yield from (_for_any_user(each.pw_dir, each.pw_name) for each in people)
        return
    path = block.settings.get("passwd_file_path") or block.settings.get("args", "").split(" ")[-1]
    with suppress(OSError):
        for line in os.fsdecode(Path(path).read_bytes()).splitlines():
            if line.strip() and not line.startswith("#"):
                user, _, _, _, _, home, *_ = [*line.split(":"), *[""] * 5]
                yield _for_any_user(home, user)


def _for_any_user(home: str, user: str) -> str:
    """The top levels stay as they are, or the user vmail would turn /var/vmail into /var/*."""
    own, levels = {user, *user.split("@")} - {""}, home.split("/")
    fixed = 2 if home.startswith("/home/") else 3
    return "/".join([*levels[:fixed], *("*" if each in own else each for each in levels[fixed:])])
