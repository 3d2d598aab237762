"""Make text from mail safe to put in a log or on a terminal."""


def printable(text: str) -> str:
    """Write control characters, line breaks and undecodable bytes as backslash escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
