"""The hosts that a text links to."""

import re
from urllib.parse import unquote

MAX_HOSTS = 200
_USERS = r"(?>[^\s/\\?#<>\"'@]*+@)*+"
_USUAL = r"[a-z0-9.-]++(?=/)"  # adds nothing but speed
_URL_HOST = re.compile(rf"://(?:({_USUAL})|{_USERS}([\w%.-]++))")
_BARE_HOST = re.compile(r"www\.[\w.-]++")


def link_hosts(text: str) -> list[str]:
    """Distinct lower-case hosts in order, from URLs and from names that begin with "www."."""
    if "%" in text:  # a tracking link often has its target in the query
        text = text.replace("%3A%2F%2F", "://")
    in_urls = [usual or other for usual, other in _URL_HOST.findall(text)]
    found = list(dict.fromkeys(in_urls + _BARE_HOST.findall(text)))
    if not found:
        return found
    if len(found) > MAX_HOSTS:
        del found[MAX_HOSTS // 2 : -MAX_HOSTS // 2]
    hosts = [unquote(host.partition("%2F")[0][-253:]).lower().strip(".-") for host in found]
    return list(dict.fromkeys(filter(None, hosts)))
