"""Groups as CSV: one row for each track of each group."""

import csv
from collections.abc import Iterable
from typing import TextIO

from samesong.types import Group

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")


def write_csv(groups: Iterable[Group], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(("kind", "group", "track", "keep", "reason"))
    for group in groups:
        for id in group.tracks:
            keep = id == group.keep
            writer.writerow(
                (group.kind, group.id, _as_text(id), "yes" if keep else "no", group.reason * keep)
            )


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA) else cell
