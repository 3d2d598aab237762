"""The address in MAIL or RCPT, for policy and the log. The command itself is relayed as it came."""

import re

_PATH = re.compile(rb'[ \t]*+(?:<(?:@[^:>]*+:)?((?>"(?>\\.|[^"\\])*+"|[^>])*+)>|(\S*+))')


def address_in(argument: bytes, keyword: bytes) -> str | None:
    """Empty for the null sender. None if the argument must not be relayed."""
    match = _PATH.match(argument, len(keyword))
    # To some servers, a carriage return would begin another command.
    if not (match and argument.upper().startswith(keyword)) or b"\r" in argument:
        return None
    return (match[1] or match[2] or b"").decode(errors="backslashreplace")
