"""Reads a file of decisions on pairs of tracks."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from samesong.errors import InputError
from samesong.ingest.tables import BadRow, Layout, Schema, read_records
from samesong.options import parse_decision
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


def read_reviews(path: Path, layout: Layout) -> Iterator[Review | BadRow]:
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
