"""The milter protocol's packets, codes and flags."""

import struct

VERSION = 6
MAX_PACKET_BYTES = 1 << 20
"""Body chunks hold up to 65,535 bytes, but one header may reach Postfix's 102,400."""

LENGTH = struct.Struct(">I")
OPTIONS = struct.Struct(">III")  # version, actions, protocol flags

# From the mail server.
NEGOTIATE, MACROS, CONNECT, HELO, MAIL, RCPT, DATA, UNKNOWN = b"ODCHMRTU"
HEADER, END_OF_HEADERS, BODY, END_OF_MESSAGE, ABORT, QUIT, QUIT_AND_REUSE = b"LNBEAQK"
# From the milter.
CONTINUE, ACCEPT, REPLY_CODE, ADD_HEADER, CHANGE_HEADER, QUARANTINE = b"cayhmq"

MAY_ADD_HEADER = 0x01
MAY_CHANGE_HEADER = 0x10
MAY_QUARANTINE = 0x20

LEADING_SPACE = 0x100000
NO_REPLY = {
    HEADER: 0x80,
    CONNECT: 0x1000,
    HELO: 0x2000,
    MAIL: 0x4000,
    RCPT: 0x8000,
    DATA: 0x10000,
    UNKNOWN: 0x20000,
    END_OF_HEADERS: 0x40000,
    BODY: 0x80000,
}
"""The events that get a reply unless their flag was agreed. Besides these, only the negotiation
and the end of a message ever do: a spare reply would be taken as the answer to a later event."""
NOT_SENT = {
    CONNECT: 0x01,
    HELO: 0x02,
    MAIL: 0x04,
    RCPT: 0x08,
    BODY: 0x10,
    HEADER: 0x20,
    END_OF_HEADERS: 0x40,
    UNKNOWN: 0x100,
    DATA: 0x200,
}


class ProtocolError(Exception):
    """The peer broke the protocol, and the connection cannot go on."""


def packet(command: int, data: bytes = b"") -> bytes:
    return b"%s%c%s" % (LENGTH.pack(len(data) + 1), command, data)
