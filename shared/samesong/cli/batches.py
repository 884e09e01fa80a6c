"""How the commands that work through many tracks report on them."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

import typer

from samesong.cli import output
from samesong.types import AddResult


@contextmanager
def reporting(label: str, as_json: bool) -> Iterator[Callable[[AddResult, int], None]]:
    """Shows progress, and each failure or warning as it comes."""
    with output.progress() as step:

        def report(result: AddResult, total: int) -> None:
            output.note_result(result)
            if as_json:
                output.print_json(asdict(result))
            step(label, total)

        yield report


def conclude(results: Sequence[AddResult], as_json: bool, skipped: Sequence[str] = ()) -> None:
    counts = Counter(result.outcome for result in results)
    if not as_json:
        print(
            ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(counts.items()))
            or "nothing to update"
        )
    for line in skipped:
        print(output.plain(line), file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(int("failed" in counts))
