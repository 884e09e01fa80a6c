"""Keeps what is counted or looked up of the tracks in step with their rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from samesong.catalog import schema
from samesong.catalog.history import advance
from samesong.catalog.selection import facets, is_looked_up
from samesong.catalog.upsert import upsert
from samesong.types import Track

Row = Mapping[str, Any]


def tally(connection: sa.Connection, before: Sequence[Row], after: Sequence[Row], sequence: int) -> None:
    """The rows `after` have taken the place of those `before`, and the latest change is `sequence`."""
    gains: dict[str | None, list[int]] = defaultdict(lambda: [0, 0])  # tracks, and those with audio
    for sign, rows in ((-1, before), (1, after)):
        for row in rows:
            gains[row["collection"]][0] += sign * (not row["removed"])
            gains[row["collection"]][1] += sign * bool(row["content"])
    sizes, whole = schema.collections.c, schema.counters.c
    upsert(
        connection,
        schema.collections,
        [
            dict(zip(sizes.keys(), (name, *gain), strict=True))
            for name, gain in gains.items()
            if name and any(gain)
        ],
        merged=lambda new: {name: sizes[name] + new[name] for name in ("tracks", "with_audio")},
    )
    count, heard = (sum(gain[at] for gain in gains.values()) for at in (0, 1))
    advance(connection, sequence, tracks=whole.tracks + count, with_audio=whole.with_audio + heard)
    if keys := [row["key"] for row in before if _looked_up(row)]:
        connection.execute(schema.facets.delete().where(schema.facets.c.key.in_(keys)))
    _add_facets(connection, after)


def _add_facets(connection: sa.Connection, rows: Iterable[Row]) -> None:
    if found := {row["id"]: own for row in rows if (own := _looked_up(row))}:
        keys = connection.execute(
            sa.select(*schema.tracks.c["id", "key"]).where(schema.tracks.c.id.in_(found))
        )
        added = [{"name": name, "hash": hash, "key": key} for id, key in keys for name, hash in found[id]]
        connection.execute(schema.facets.insert(), added)


def _looked_up(row: Row) -> set[tuple[str, int]]:
    if not (row["isrc"] or row["work_id"] or row["fields"]):
        return set()
    track = Track("", isrc=row["isrc"], work_id=row["work_id"], fields=row["fields"] or {})
    return {one for one in facets(track) if is_looked_up(one[0])}
