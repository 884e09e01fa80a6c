"""Takes in reviewers' decisions on pairs of tracks, one at a time or from a file."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from samesong.catalog.decisions import decide
from samesong.catalog.store import Store
from samesong.dedup.groups import store_groups
from samesong.errors import InputError
from samesong.ingest.tables import BadRow, Layout, Schema, read_records
from samesong.matching.options import parse_decision
from samesong.types import Decision

_SCHEMA = Schema(
    {"a": ("first", "query"), "b": ("second", "match"), "decision": (), "escaped": ()},
    lambda fields: fields >= {"a", "b", "decision"},
    "the columns a, b and decision",
)


class Review(NamedTuple):
    line: int
    a: str
    b: str
    decision: Decision | None


def record_decision(store: Store, a: str, b: str, decision: Decision | None) -> None:
    decide(store, a, b, decision)
    store_groups(store.whole)


def read_reviews(path: Path, layout: Layout) -> list[Review | BadRow]:
    """Rows that contradict each other are bad rows. `confirm` gives way to a closer word on the same pair."""
    rows = list(_rows(path, layout))
    said: dict[frozenset[str], dict[Decision | None, int]] = defaultdict(dict)
    for row in rows:
        if isinstance(row, Review):
            said[frozenset((row.a, row.b))].setdefault(row.decision, row.line)

    def settled(row: Review) -> Review | BadRow:
        lines = said[frozenset((row.a, row.b))]
        words = lines.keys() - ({"confirm"} if lines.keys() & {"duplicate", "cover"} else set())
        if len(words) == 1:
            return row._replace(decision=words.pop())
        other, line = next(one for one in lines.items() if one[0] != row.decision and one[0] in words)
        return BadRow(
            row.line, f"it contradicts line {line}, which says `{other or 'forget'}` of the same pair"
        )

    return [settled(row) if isinstance(row, Review) else row for row in rows]


def _rows(path: Path, layout: Layout) -> Iterator[Review | BadRow]:
    """Rows whose decision is blank are still to be reviewed, and are passed over."""
    for row in read_records(path, _SCHEMA, layout):
        if isinstance(row, BadRow):
            yield row
            continue
        try:
            if "decision" in row.values:
                a, b = (row.values.get(side, "") for side in "ab")
                if row.values.get("escaped") == "percent":  # cells are trimmed, and an id may end in a space
                    a, b = unquote(a), unquote(b)
                yield Review(row.line, a, b, parse_decision(row.values["decision"]))
        except InputError as error:
            yield BadRow(row.line, str(error))
