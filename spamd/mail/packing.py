"""How far compressed mail may grow before it is taken for a bomb."""

MAX_RATIO = 100
"""Mail shrinks to about a third."""
_FREE_BYTES = 16 << 20


def is_bomb(packed_bytes: int, unpacked_bytes: int) -> bool:
    return unpacked_bytes > _FREE_BYTES + MAX_RATIO * packed_bytes
