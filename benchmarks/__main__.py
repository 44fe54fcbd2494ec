"""Runs benchmarks: `python -m benchmarks DATA_DIRECTORY [NAME...]`. docs/benchmarks.md lists the corpora."""

from importlib import import_module
from pathlib import Path

import click

PERFORMANCE_BENCHMARKS = ("replay", "inputs", "models", "worker", "scale", "limits")
ACCURACY_BENCHMARKS = ("accuracy", "disguises", "design", "unlearning", "textbook_claims")


@click.command()
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(PERFORMANCE_BENCHMARKS + ACCURACY_BENCHMARKS))
def main(data_directory: Path, names: tuple[str, ...]) -> None:
    """Run the named benchmarks and print their tables. The default is all performance benchmarks."""
    for name in names or PERFORMANCE_BENCHMARKS:
        module = import_module(f"benchmarks.{name}")
        print(f"\n## {name}\n\n{module.__doc__}")
        module.main(data_directory)


if __name__ == "__main__":
    main()
