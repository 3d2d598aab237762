"""The hosts that a text links to."""

import re
from contextlib import suppress
from urllib.parse import unquote

from spamd.mail.budget import Budget

MAX_HOSTS = 200
_MAX_HOST_CHARS = 253
_USERS = r"(?>[^\s/\\?#<>\"'@]*+@)*+"
_USUAL = r"[a-z0-9.-]++(?=/)"  # adds nothing but speed
_URL_HOST = re.compile(rf"://(?:({_USUAL})|[/\\]*+{_USERS}([\w%.-]++))")
_BARE_HOST = re.compile(r"www\.[\w.-]++")
# Each wrapper around a link escapes the percent signs of the last one.
_WRAPPED = re.compile(r"%(?:25)*+3[aA](?:%(?:25)*+2[fF]|/){2}")
_END_OF_WRAPPED = re.compile(r"%(?:25)*+(?:2[fF36]|3[fFaA])")
_AMP_VIEWER = "/amp/s/"  # Google's, which has the target in its path
_PROOFPOINT = re.compile(r"-3A__((?>[a-zA-Z0-9.]++|-2D)++)")
_IN_AN_ATTRIBUTE = {"\n": "", "\r": "", "\t": "", ":\\\\": "://", ":/\\": "://", ":\\/": "://"}
_DOTS = "。．｡"


def as_followed(attributes: str) -> str:
    """A browser drops line breaks from an address, and takes other slashes and dots for ours."""
    for written, meant in (*_IN_AN_ATTRIBUTE.items(), *((dot, ".") for dot in _DOTS)):
        if written[-1] in attributes:
            attributes = attributes.replace(written, meant)
    return attributes


def link_hosts(text: str, budget: Budget) -> list[str]:
    """Distinct lower-case hosts in order, from URLs and from names that begin with "www."."""
    if "%" in text:  # a tracking link often has its target in the query
        text = _WRAPPED.sub("://", text)
    text = text.replace(_AMP_VIEWER, "/ ://")
    in_urls = [usual or other for usual, other in _URL_HOST.findall(text)]
    in_urls += [host.replace("-2D", "-") for host in _PROOFPOINT.findall(text)]
    found = list(dict.fromkeys(in_urls + _BARE_HOST.findall(text)))
    if len(found) > MAX_HOSTS:
        del found[MAX_HOSTS // 2 : -MAX_HOSTS // 2]
    hosts = [one_spelling(_unescaped(host), budget) for host in found]
    return list(dict.fromkeys(filter(None, hosts)))


def _unescaped(host: str) -> str:
    if "%" not in host:
        return host
    return unquote(_END_OF_WRAPPED.split(host, 1)[0][-3 * _MAX_HOST_CHARS :])


def one_spelling(host: str, budget: Budget) -> str:
    """In lower case and, if it is international, as the DNS has it."""
    host = host[-_MAX_HOST_CHARS:].lower().strip(".-")
    if not host.isascii() and budget.spend(10 * len(host)):
        with suppress(UnicodeError):  # no such host can exist
            return host.encode("idna").decode()
    return host
