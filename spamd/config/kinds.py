"""The kinds of value that settings take, and how a setting is described."""

from typing import Annotated, Any

from msgspec import Meta, Struct


def about(description: str, expects: str, **extra: Any) -> Meta:
    """`expects` completes "must be ...". For `extra`, see `schema.Setting`."""
    return Meta(description=description, extra={"expects": expects, **extra})


DAY = 86_400

_HOST = r"(?a:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)"  # the resolver raises UnicodeError for others
_PORT = r"(?:[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
Address = Annotated[
    str, Meta(pattern=rf"^(?:unix:/[^\0]+|(?:{_HOST}|\[[\w:]+(?:[.%]\w+)*\]):{_PORT})\Z")
]
# Postfix takes a malformed reply for a failed milter, and would then let the spam in.
Reply = Annotated[
    str,
    Meta(pattern=r"^([45])[0-9]{2} (?:\1\.[0-9]{1,3}\.[0-9]{1,3} |(?!\d))[!-~][ -~]{0,399}\Z"),
]
Probability = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e6)]
PathName = Annotated[str, Meta(pattern=r"^[^\0]+\Z")]
IMAP_URL = rf"(?i:(imaps?))://([^:/\s]+)@([\w.-]+|\[[\w:.]+\])(?::({_PORT}))?(/[^\0-\x1f]*)?\Z"
STORE_URL = (
    rf"^(?:redis|valkey)s?://(?:[\w.-]+@)?(?:[\w.-]+|\[[\w:.]+\])(?::{_PORT})?(?:/\d{{0,4}})?\Z"
)
Source = Annotated[str, Meta(pattern=rf"^(?:{IMAP_URL}|(?![\w+-]+://)[^\0]+\Z)")]
MailAddress = Annotated[str, Meta(pattern=r"^[^\s@<>,]{1,100}@[\w.-]{1,253}\Z")]
AddressOrDomain = Annotated[
    str, Meta(pattern=r'^(?:[^\s@<>,*%!"]{0,100}@[\w-]+|[\w-]+\.[\w-]+)(?:\.[\w-]+)*\Z')
]
Days = Annotated[float, Meta(ge=0, le=1e5)]
HeaderName = Annotated[str, Meta(pattern=r"^[!-9;-~]{1,100}\Z")]
Tag = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]{1,100}\Z")]
SECONDS = "a number of seconds above 0"
SOURCES = "a list of paths, or of URLs such as imaps://USER@HOST/FOLDER, with no password"
DAYS = "a number of days, 0 or more"
NETWORKS = "IP addresses, or networks by their first address, such as 192.0.2.0/24"
SWITCH = "true or false"
CaFile = Annotated[
    PathName | None,
    about(
        "The PEM file of the authority that signed the server's certificate, or of that "
        "certificate itself. With null, the system's authorities are trusted.",
        "a path or null",
        path=True,
    ),
]


class Section(Struct, frozen=True):
    """A mapping in the YAML file."""
