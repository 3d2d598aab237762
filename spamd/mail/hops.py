"""Read one Received header, so that no text of the client's choosing passes for the server's."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from msgspec import Struct

_LOOPBACK = IPv4Address("127.0.0.1")
_LITERAL = r"\[(?:IPv6:)?([0-9a-f.:]+)\]"
# The word after "from" is the client's HELO name, except where Exim writes (helo=...) after it.
_CLIENT = re.compile(
    rf"from\s+(?:\S+\s+\((?:[\w.@-]+\s+)?{_LITERAL}|{_LITERAL}\s+\((?:port|helo)=)", re.I
)
_CLIENT_NAME = re.compile(r"from\s+\S+\s+\(([\w-]+\.[\w.-]+)\s+\[")
_INSIDE = [
    ip_network(each)
    for each in "127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 ::1/128 fc00::/7".split()
]
_CLAUSES = re.compile(r"(from\s+\S+\s+)?by\s+\S+(?:\s+with\s+(\w+))?", re.I)
_AUTHENTICATED = re.compile(r"(?:e|utf8)smtps?a", re.I)  # RFC 3848 and RFC 6531
_LOGIN = re.compile(r"Authenticated sender: (\S+)")


class Hop(Struct, frozen=True):
    client: IPv4Address | IPv6Address | None
    """Loopback for mail that was given to sendmail(1). None if the header does not say."""
    is_authenticated: bool = False
    login: str = ""
    """Postfix records it only with smtpd_sasl_authenticated_header."""
    is_final: bool = False
    """Whether it only hands the mail to the mail store, by LMTP."""
    client_name: str = ""
    """As the server has verified it, and not as the client gave it."""

    @property
    def is_outside(self) -> bool:
        client = self.client
        return not (client is None or self.is_final or any(client in each for each in _INSIDE))


def read_hop(value: bytes) -> Hop:
    text = value.decode(errors="replace")
    plain, comments = _split_comments(text)
    clauses = _CLAUSES.match(plain)
    if not clauses:
        return Hop(None)
    protocol = clauses[2] or ""
    logins = [match[1] for comment in comments if (match := _LOGIN.fullmatch(comment))]
    return Hop(
        _client(text) if clauses[1] else _LOOPBACK,
        _AUTHENTICATED.fullmatch(protocol) is not None,
        logins[0].lower() if logins else "",
        "lmtp" in protocol.lower(),
        name[1].lower() if (name := _CLIENT_NAME.match(text)) else "",
    )


def _client(text: str) -> IPv4Address | IPv6Address | None:
    match = _CLIENT.match(text)
    try:
        return ip_address(match[1] or match[2]) if match else None
    except ValueError:
        return None


def _split_comments(text: str) -> tuple[str, list[str]]:
    """The text outside brackets, and each outermost comment."""
    plain = ""
    comments: list[str] = []
    depth = 0
    for piece in re.split(r"([()])", text):
        if piece == "(":
            comments += [] if depth else [""]
            depth += 1
        elif piece == ")":
            depth = max(depth - 1, 0)
        elif depth:
            comments[-1] += piece
        else:
            plain += piece
    return plain, comments
