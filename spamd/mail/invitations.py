"""What a calendar shows of an invitation (RFC 5545)."""

import re

_FOLD = re.compile(r"\r?\n[ \t]")
_SHOWN = re.compile(
    r"^(?:SUMMARY|DESCRIPTION|LOCATION|COMMENT|URL|X-ALT-DESC)(?:;[^:\n]*+)?:(.*)",
    re.IGNORECASE | re.MULTILINE,
)


def invitation_text(calendar: str) -> str:
    """All of it, if it has no such property."""
    text = "\n".join(_SHOWN.findall(_FOLD.sub("", calendar))) or calendar
    return text.replace("\\n", "\n").replace("\\N", "\n").replace("\\", "")
