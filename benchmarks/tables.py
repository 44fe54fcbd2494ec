"""Prints results as Markdown tables."""

from collections.abc import Iterable, Sequence

Row = Sequence[object]


def print_table(text_columns: Sequence[str], numeric_columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Print each row as soon as `rows` yields it. `numeric_columns` follow `text_columns`, and are right-aligned."""
    print(f"\n| {' | '.join([*text_columns, *numeric_columns])} |")
    print(f"|{'---|' * len(text_columns)}{'--:|' * len(numeric_columns)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
