"""How the trainer shows that it is getting on, without knowing of terminals."""

from collections.abc import Callable
from contextlib import AbstractContextManager

Progress = Callable[[str, float], AbstractContextManager[Callable[[float], None]]]
"""Takes a title and a total, and gives a function that advances by an amount."""
