"""Results go to standard output, as tables or JSON. Progress and warnings go to standard error."""

import json
import logging
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, astuple
from typing import Any

from samesong._util.outputs import write_csv
from samesong.types import AddResult, Match, QueryResult

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LOG_SECONDS = 10  # between progress lines, where there is no terminal to draw a bar on


def plain(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def note_result(result: AddResult) -> None:
    if result.message:
        note(f"{'failed' if result.outcome == 'failed' else 'warning'}: {result.id}: {result.message}")


class WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"warning: {record.getMessage()}")


def announce_compilation() -> None:
    logger = logging.getLogger("samesong.kernels")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(logging.StreamHandler() if sys.stderr.isatty() else logging.NullHandler())


def print_json(record: Mapping[str, Any]) -> None:
    print(json.dumps(_rounded(record)), flush=True)


def _rounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _rounded(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    return round(value, 6) if isinstance(value, float) else value


def print_csv(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_csv(sys.stdout, headers, rows)


def print_records(records: Iterable[Mapping[str, Any]], as_json: bool, as_csv: bool) -> None:
    """In a table, each of the user's own `fields` has a column, and an empty column is left out."""
    if as_json:
        for record in records:
            print_json(record)
        return
    rows = [dict(record) for record in records]
    known = [name for row in rows[:1] for name in row if name != "fields"]
    for row in rows:
        row |= {
            f"fields.{name}" if name in known else name: text for name, text in row.pop("fields", {}).items()
        }
    names = list(dict.fromkeys(name for row in rows for name in row))
    if as_csv:
        print_csv(names, ([_rounded(row.get(name)) for name in names] for row in rows))
    elif rows:
        names = [name for name in names if any(row.get(name) is not None for row in rows)]
        print_table(
            names, (["" if row.get(name) is None else str(row[name]) for name in names] for row in rows)
        )


def clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else 10_000)
    columns = (Column(header, overflow="fold") for header in headers)
    table = Table(
        *columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        show_header=any(headers),
    )
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    if title:
        console.print(Text(plain(title), "bold"))
    console.print(table)


def print_record(record: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(record)
    else:
        cells = {
            name: f"{value:.3f}" if isinstance(value, float) else value for name, value in record.items()
        }
        rows = (
            (name.replace("_", " "), str(cell)[:300])
            for name, cell in cells.items()
            if cell not in (None, {})
        )
        print_table(("", ""), rows)


def print_result(result: QueryResult, as_json: bool) -> None:
    if as_json:
        record = {"query": result.query, "matches": [asdict(match) for match in result.matches]}
        print_json(record | ({"partial": True} if result.partial else {}))
    elif result.matches:
        print_matches(result.matches, result.query + " (partial)" * result.partial)
        print()
    else:
        print(f"{plain(result.query)}: no match" + " (partial)" * result.partial)


def print_matches(matches: Sequence[Match], title: str | None = None) -> None:
    columns: dict[str, Callable[[Match], str]] = {
        "verdict": lambda match: match.verdict,
        "score": lambda match: f"{match.score:.2f}",
        "id": lambda match: match.id,
        "title": lambda match: match.title or "",
        "artist": lambda match: match.artist or "",
        "collection": lambda match: match.collection or "",
        "key": lambda match: "" if match.semitones is None else f"{match.semitones:+d}",
        "tempo": lambda match: "" if match.tempo_ratio is None else f"{match.tempo_ratio:.2f}",
        "aligned": _aligned,
        "evidence": _evidence,
    }
    shown = {header: cell for header, cell in columns.items() if any(map(cell, matches))}
    print_table(list(shown), ([cell(match) for cell in shown.values()] for match in matches), title)


def _evidence(match: Match) -> str:
    signals = [f"{name} {value:.2f}" for name, value in asdict(match.evidence).items() if value is not None]
    return ", ".join(signals + [f"vouched for by {match.vouched_by}"] * bool(match.vouched_by))


def _aligned(match: Match) -> str:
    """The longest segment, as query = match."""
    if not match.segments:
        return ""
    longest = max(match.segments, key=lambda segment: segment.query_end - segment.query_start)
    times = map(clock, astuple(longest)[:4])
    return "{}-{} = {}-{}".format(*times) + (f" +{len(match.segments) - 1}" if match.segments[1:] else "")


@contextmanager
def progress() -> Iterator[Callable[..., None]]:
    """Gives a function to call after each step, with the name of the phase and its number of steps.

    Where steps come several at a time, a third argument says how many are done.
    """
    done: Counter[str] = Counter()
    last = time.monotonic()
    with ExitStack() as stack:
        bar = None
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            columns, console = (*Progress.get_default_columns(), MofNCompleteColumn()), Console(stderr=True)
            bar = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
            task = stack.enter_context(bar).add_task("Reading", total=None)

        def step(phase: str, total: int, so_far: int | None = None) -> None:
            nonlocal last
            done[phase] = done[phase] + 1 if so_far is None else so_far
            if bar:
                bar.update(task, description=phase, total=total, completed=done[phase])
            elif time.monotonic() - last >= _LOG_SECONDS:
                note(f"{phase}: {done[phase]:,} of {total:,}")
                last = time.monotonic()

        yield step
