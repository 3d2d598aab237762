"""Postfix's XFORWARD, which tells a server behind a filter who the real client was."""

import re
from collections.abc import Collection, Iterator, Mapping

NAMES = (b"NAME", b"ADDR", b"PORT", b"PROTO", b"HELO", b"IDENT", b"SOURCE")
Attributes = Mapping[bytes, bytes]
"""Decoded values by name."""

_COMMAND = b"XFORWARD"
_MAX_COMMAND_BYTES = 510  # and CRLF
_MAX_VALUE_BYTES = 255  # as encoded. Postfix sends longer ones, and refuses them.
_UNAVAILABLE = b"[UNAVAILABLE]"
_ESCAPE = re.compile(rb"\+([0-9A-Fa-f]{2})")
_NEEDS_ESCAPE = re.compile(rb"[^!-*,-<>-~]")


def read_attributes(argument: bytes) -> Attributes | None:
    """None if the argument is malformed."""
    attributes = {}
    for word in argument.split():
        name, equals, value = word.partition(b"=")
        if not equals or name.upper() not in NAMES:
            return None
        attributes[name.upper()] = _ESCAPE.sub(lambda code: bytes([int(code[1], 16)]), value)
    return attributes or None


def value_of(attributes: Attributes, name: bytes) -> str:
    """Empty if it is not known."""
    value = attributes.get(name, b"")
    if value.upper() == _UNAVAILABLE:
        return ""
    if name == b"ADDR" and value.upper().startswith(b"IPV6:"):
        value = value.partition(b":")[2]
    return value.decode(errors="backslashreplace")


def is_local(attributes: Attributes) -> bool:
    """Whether the mail came from sendmail(1).

    SOURCE is also LOCAL for Postfix's local_header_rewrite_clients, and XCLIENT can hide the
    address of one. Its protocol is always known.
    """
    has_client = any(value_of(attributes, name) for name in (b"ADDR", b"PROTO"))
    return value_of(attributes, b"SOURCE").upper() == "LOCAL" and not has_client


def commands(attributes: Attributes, announced: Collection[bytes]) -> Iterator[bytes]:
    """The commands that pass on what a server has announced that it takes."""
    command = _COMMAND
    for name, value in attributes.items():
        if name not in announced:
            continue
        encoded = _NEEDS_ESCAPE.sub(lambda byte: b"+%02X" % ord(byte[0]), value)
        word = b" %s=%s" % (name, encoded if len(encoded) <= _MAX_VALUE_BYTES else _UNAVAILABLE)
        if len(command + word) > _MAX_COMMAND_BYTES:
            yield command
            command = _COMMAND
        command += word
    if command != _COMMAND:
        yield command
