"""A message to and from its form after DATA, in blocks that may be cut anywhere."""

from spamd.mail.search import count_pairs, find

_END = b"\r\n.\r\n"
_BEGINNINGS_OF_END = tuple(_END[:size] for size in range(len(_END) - 1, 0, -1))


class DataReader:
    """Only CRLF, a dot and CRLF end the message.

    Regular lines come out with bare line feeds, which scoring can read without a copy.
    """

    def __init__(self) -> None:
        self.rest: bytes | None = None
        """What has followed the end, once that has come."""
        self._held = b"\r\n"  # the DATA command's, so that the first line is like any other
        self._to_skip = len(self._held)
        self._after_cr = False

    def read(self, block: bytes) -> bytes:
        block = self._held + block
        has_dot = _has_leading_dot(block)
        if has_dot and (end := block.find(_END)) >= 0:
            block, self.rest = block[: end + 2], block[end + len(_END) :]
        else:
            self._held = next((each for each in _BEGINNINGS_OF_END if block.endswith(each)), b"")
            block = block.removesuffix(self._held)
        if not block:
            return b""
        block = (b"\r\n".join(block.split(b"\r\n.")) if has_dot else block)[self._to_skip :]
        self._to_skip = 0
        # Without its own CR, a line that ends in a stray one would pass for an ordinary line.
        bare = block.replace(b"\r", b"")
        lines = count_pairs(block, b"\r\n")
        is_regular = not self._after_cr and lines == len(block) - len(bare) == bare.count(b"\n")
        self._after_cr = block.endswith(b"\r")
        return bare if is_regular else block


class DataWriter:
    """No content can end the message early, even where a bare CR or LF counts as a line end."""

    def __init__(self) -> None:
        self._before = b"\n"

    def write(self, block: bytes | memoryview) -> bytes:
        # Bytes are only ever inserted, and the two before each place decide whether.
        before, text = self._before, self._before + block
        self._before = text[-2:]
        return _on_the_wire(text)[len(_on_the_wire(before)) :]

    def end(self) -> bytes:
        return b".\r\n" if self._before.endswith(b"\n") else self.write(b"\n") + b".\r\n"


def _on_the_wire(text: bytes) -> bytes:
    if text.find(b"\r") >= 0:
        text = text.replace(b"\r\n", b"\n").replace(b"\r.\n", b"\r..\n")
        text = text.replace(b"\r.\r", b"\r..\r").replace(b"\r.\r", b"\r..\r")  # they can overlap
    if _has_leading_dot(text):
        text = b"\n..".join(text.split(b"\n."))  # `replace` would search twice
    return text.replace(b"\n", b"\r\n")


def _has_leading_dot(text: bytes) -> bool:
    return find(text, b"\n.") >= 0
