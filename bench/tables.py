"""Print results as Markdown tables."""

ROUNDS = 3
"""How often each timing is taken."""


def mark(wanted: str, met: bool) -> str:
    return f"{wanted}: {'met' if met else 'MISSED'}"


def heading(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
