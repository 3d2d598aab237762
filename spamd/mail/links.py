"""The hosts that a text links to. All text here is UTF-8."""

import re
from contextlib import suppress
from urllib.parse import unquote

import cython
from cython import bint, long, uchar

from spamd.mail.budget import Budget
from spamd.mail.search import find, find_all

MAX_HOSTS = 200
_MAX_HOST_CHARS = 253
# Each wrapper around a link escapes the percent signs of the last one.
_WRAPPED = re.compile(rb"%(?:25)*+3[aA](?:%(?:25)*+2[fF]|/){2}")
_END_OF_WRAPPED = re.compile(r"%(?:25)*+(?:2[fF36]|3[fFaA])")
_AMP_VIEWER = b"/amp/s/"  # Google's, which has the target in its path
_PROOFPOINT = re.compile(rb"-3A__((?>[a-zA-Z0-9.]++|-2D)++)")
_OTHER_DOTS = [dot.encode() for dot in "。．｡"]


def as_followed(attributes: bytes) -> bytes:
    """A browser drops line breaks from an address, and takes other slashes and dots for ours."""
    for written, meant in (b"\n", b""), (b"\r", b""), (b"\t", b""), (b"\\", b"/"):
        attributes = attributes.replace(written, meant)
    if not attributes.isascii():
        for dot in _OTHER_DOTS:
            attributes = attributes.replace(dot, b".")
    return attributes


def link_hosts(text: bytes, budget: Budget) -> list[str]:
    """Distinct lower-case hosts in order, from URLs and from names that begin with "www."."""
    if text.find(b"%") >= 0:  # a tracking link often has its target in the query
        text = _WRAPPED.sub(b"://", text)
    if find(text, _AMP_VIEWER) >= 0:
        text = text.replace(_AMP_VIEWER, b"/ ://")
    written = [_host_of_url(text, at + 3) for at in find_all(text, b"://")]
    if find(text, b"-3A__") >= 0:
        written += [host.replace(b"-2D", b"-") for host in _PROOFPOINT.findall(text)]
    found = list(dict.fromkeys(written + _bare_hosts(text)))
    if len(found) > MAX_HOSTS:
        del found[MAX_HOSTS // 2 : -MAX_HOSTS // 2]
    hosts = [one_spelling(_unescaped(host), budget) for host in found]
    return [host for host in dict.fromkeys(hosts) if host]


def one_spelling(host: str, budget: Budget) -> str:
    """In lower case and, if it is international, as the DNS has it."""
    host = host[-_MAX_HOST_CHARS:].lower().strip(".-")
    if not host.isascii() and budget.spend(10 * len(host)):
        with suppress(UnicodeError):  # no such host can exist
            return host.encode("idna").decode()
    return host


@cython.cfunc
def _host_of_url(text: bytes, start: long) -> bytes:
    """`start` is after the "://". More slashes and a user's name may come before the host."""
    while start < len(text) and text[start] in b"/\\":
        start += 1
    at: long = start
    while at < len(text) and text[at] not in b"/\\?#<>\"' \t\n\v\f\r":
        at += 1
        if text[at - 1] == ord("@"):
            start = at
    return text[start : _end_of_host(text, start, with_escapes=True)]


@cython.cfunc
def _bare_hosts(text: bytes) -> list[bytes]:
    hosts = []
    end: long = 0
    start: long
    for start in find_all(text, b"www."):
        if start >= end and (end := _end_of_host(text, start, with_escapes=False)) > start + 4:
            hosts.append(text[start:end])
    return hosts


@cython.cfunc
def _end_of_host(text: bytes, start: long, with_escapes: bint) -> long:
    at: long = start
    while at < len(text):
        byte: uchar = text[at]
        if byte >= 0x80:
            size: long = 2 + (byte >= 0xE0) + (byte >= 0xF0)
            if not text[at : at + size].decode(errors="replace").isalnum():
                break
            at += size
        elif _is_ascii_of_host(byte) or (with_escapes and byte == ord("%")):
            at += 1
        else:
            break
    return at


@cython.cfunc
def _is_ascii_of_host(byte: uchar) -> bint:
    return ord("a") <= byte | 0x20 <= ord("z") or byte in b"0123456789._-"


@cython.cfunc
def _unescaped(written: bytes) -> str:
    host = written.decode()
    if "%" not in host:
        return host
    return unquote(_END_OF_WRAPPED.split(host, 1)[0][-3 * _MAX_HOST_CHARS :])
