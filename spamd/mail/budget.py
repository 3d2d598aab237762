"""One bound on the work that a message's structure may cause."""

STEPS_A_MESSAGE = 100_000
"""A step is about a microsecond. Work is counted and not timed, so that a message gets the same
score on every host."""


class Budget:
    """Once it is spent, reading goes on in ways whose cost depends only on the size of the text."""

    __slots__ = ("_steps", "is_spent")

    def __init__(self, steps: int = STEPS_A_MESSAGE) -> None:
        self._steps = steps
        self.is_spent = False

    def spend(self, steps: int) -> bool:
        """Whether there were so many left."""
        self._steps -= steps
        self.is_spent = self._steps < 0
        return not self.is_spent
