"""Takes in reviewers' decisions on pairs of tracks, one at a time or from a file."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from samesong.catalog.decisions import ReviewRow, decide, stored_decisions, undo
from samesong.catalog.remarks import Remark
from samesong.catalog.store import Store
from samesong.dedup.groups import store_groups
from samesong.errors import InputError
from samesong.ingest.tables import BadRow, Layout, Schema, read_records
from samesong.matching.decisions import lapse
from samesong.matching.options import parse_decision
from samesong.types import Decision, Review

_SCHEMA = Schema(
    {"a": ("first", "query"), "b": ("second", "match")}
    | dict.fromkeys(("decision", "escaped", "reviewer", "note", "at", "keys", "undone", "overrules"), ()),
    lambda fields: fields >= {"a", "b", "decision"},
    "the columns a, b and decision",
)


class DecisionRow(NamedTuple):
    """`values` has the row's other cells."""

    line: int
    a: str
    b: str
    decision: Decision | None
    values: dict[str, str]

    def ids_now(self, store: Store | None) -> tuple[str, str]:
        """A page notes its catalog and the tracks' keys, which follow a file that has moved since."""
        identity, *keys = self.values.get("keys", "-").split()
        if (
            store
            and identity == store.counters().identity
            and all(key.isdecimal() and len(key) < 18 for key in keys)
        ):
            ids = {str(one.key): one.track.id for one in store.by_key([int(key) for key in keys[:2]])}
            if len(keys) == len(ids) == 2:
                return ids[keys[0]], ids[keys[1]]
        return self.a, self.b


def record_decision(store: Store, a: str, b: str, decision: Decision | None, how: Remark) -> ReviewRow:
    """What was said of audio that has since been replaced is no opinion on the new."""
    earlier = (
        one
        for one in stored_decisions(store, [store.record(a).key])
        if {one.first.id, one.second.id} == {a, b}
    )
    lapsed = any(lapse(store, one) for one in earlier)
    review = decide(store, a, b, decision, how._replace(overrule=True) if lapsed else how)
    store_groups(store.whole)
    return review


def undo_review(store: Store, number: int) -> ReviewRow:
    review = undo(store, number)
    store_groups(store.whole)
    return review


def read_reviews(path: Path, layout: Layout) -> list[DecisionRow | BadRow]:
    """Rows that contradict each other are bad rows. `confirm` gives way to a closer word on the same pair.

    Rows with a time, or of different reviewers, are a history: they contradict nothing.
    """

    def subject(row: DecisionRow) -> Hashable:
        return frozenset((row.a, row.b)), row.values.get("reviewer"), row.values.get("at")

    rows = list(_rows(path, layout))
    said: dict[Hashable, dict[Decision | None, int]] = defaultdict(dict)
    for row in rows:
        if isinstance(row, DecisionRow):
            said[subject(row)].setdefault(row.decision, row.line)

    def settled(row: DecisionRow) -> DecisionRow | BadRow:
        lines = said[subject(row)]
        words = lines.keys() - ({"confirm"} if lines.keys() & {"duplicate", "cover"} else set())
        if len(words) == 1:
            return row._replace(decision=words.pop())
        other, line = next(one for one in lines.items() if one[0] != row.decision and one[0] in words)
        return BadRow(
            row.line, f"it contradicts line {line}, which says `{other or 'forget'}` of the same pair"
        )

    return [settled(row) if isinstance(row, DecisionRow) else row for row in rows]


def _rows(path: Path, layout: Layout) -> Iterator[DecisionRow | BadRow]:
    """Rows whose decision is blank are still to be reviewed, and are passed over, like those undone."""
    for row in read_records(path, _SCHEMA, layout):
        if isinstance(row, BadRow):
            yield row
            continue
        try:
            if "decision" in row.values and "undone" not in row.values:
                a, b = (row.values.get(side, "") for side in "ab")
                if row.values.get("escaped") == "percent":  # cells are trimmed, and an id may end in a space
                    a, b = unquote(a), unquote(b)
                yield DecisionRow(row.line, a, b, parse_decision(row.values["decision"]), row.values)
        except InputError as error:
            yield BadRow(row.line, str(error))


def review_record(review: Review) -> dict[str, Any]:
    """As a row that `read_reviews` reads."""
    return asdict(review) | {"decision": review.decision or "forget"}
