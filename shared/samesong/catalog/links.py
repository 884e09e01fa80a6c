"""Links between tracks. Each holds the pair's own evidence, and no verdict.

A link names the states of the two tracks that it was made from, and counts only while both are current.
So an update or a removal takes its links out of sight at once, however late they are written.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any, NamedTuple

import sqlalchemy as sa

from samesong.catalog.database import pages, reading, writing
from samesong.catalog.evidence import SCORING_VERSION, PairEvidence, Relation
from samesong.catalog.schema import links, tracks
from samesong.catalog.staleness import mark_ungrouped
from samesong.catalog.store import Record, Store
from samesong.catalog.upsert import upsert
from samesong.types import Segment


class Link(NamedTuple):
    """The evidence describes `second` relative to `first`. It is a `cover` below the size `cover_until`."""

    first: Record
    second: Record
    evidence: PairEvidence
    cover_until: int | None = None


def _is_current(side: str) -> sa.ColumnElement[bool]:
    return sa.exists().where(tracks.c.key == links.c[side], tracks.c.sequence == links.c[f"{side}_sequence"])


_KEYS = sa.bindparam("keys", type_=sa.BigInteger, expanding=True)
_CURRENT = sa.select(
    links.c.first, links.c.second, *(links.c[field.name] for field in fields(PairEvidence))
).where(_is_current("first"), _is_current("second"))
_TOUCHING = _CURRENT.where(links.c.first.in_(_KEYS) | links.c.second.in_(_KEYS))
_PARTNERS = sa.union_all(
    *(
        sa.select(
            links.c[other],
            (links.c[f"{mine}_sequence"] == sa.bindparam("sequence"))
            & (links.c.version >= SCORING_VERSION)
            & _is_current(other),
        ).where(links.c[mine] == sa.bindparam("key"))
        for mine, other in (("first", "second"), ("second", "first"))
    )
)
_KEY = sa.select(tracks.c.key).where(tracks.c.id == sa.bindparam("track")).scalar_subquery()
_DROP_EARLIER = links.delete().where(
    ((links.c.first == _KEY) & (links.c.first_sequence < sa.bindparam("sequence")))
    | ((links.c.second == _KEY) & (links.c.second_sequence < sa.bindparam("sequence")))
)
_DROP_REVERSED = links.delete().where(
    links.c.first == sa.bindparam("b"),
    links.c.second == sa.bindparam("a"),
    links.c.first_sequence + links.c.second_sequence <= sa.bindparam("sequences"),
)


def write_links(store: Store, found: Sequence[Link], checked: Mapping[str, int]) -> None:
    """Store links, and drop those of earlier states of the tracks `checked`: sequence numbers by id."""
    by_age = sorted(found, key=lambda link: link.first.sequence + link.second.sequence)
    latest = {tuple(sorted((link.first.key, link.second.key))): link for link in by_age}
    rows = [_row(latest[pair]) for pair in sorted(latest)]
    old = links.c

    def newer(new: Any) -> sa.ColumnElement[bool]:
        later = (new.first_sequence >= old.first_sequence) & (new.second_sequence >= old.second_sequence)
        return sa.and_(later, new.version >= old.version)

    with writing(store.engine) as connection:
        if rows:
            pairs = [
                {
                    "a": row["first"],
                    "b": row["second"],
                    "sequences": row["first_sequence"] + row["second_sequence"],
                }
                for row in rows
            ]
            connection.execute(_DROP_REVERSED, pairs)
        upsert(connection, links, rows, newer)
        if checked:
            connection.execute(_DROP_EARLIER, [{"track": id, "sequence": at} for id, at in checked.items()])
        mark_ungrouped(connection, [key for pair in latest for key in pair])


def partners(store: Store, record: Record) -> tuple[set[int], set[int]]:
    """The keys whose link with this track is up to date, and those that it has any link with."""
    with reading(store.engine) as connection:
        rows = connection.execute(_PARTNERS, {"key": record.key, "sequence": record.sequence}).all()
    return {key for key, current in rows if current}, {key for key, _ in rows}


def current_links(
    store: Store,
    keys: Collection[int] | None = None,
    relation: Relation | None = None,
    pairs: Collection[tuple[int, int]] | None = None,
) -> dict[tuple[int, int], PairEvidence]:
    """The evidence of every current link, or of those that touch `keys`, have a `relation` or are `pairs`."""
    query = _CURRENT if keys is None else _TOUCHING
    query = query.where(links.c.relation == relation) if relation else query
    if pairs is not None:
        both = [*pairs, *(pair[::-1] for pair in pairs)]
        query = query.where(links.c.first.in_(dict(both)), sa.tuple_(links.c.first, links.c.second).in_(both))
    for side in (links.c.first, links.c.second) if store.scope else ():
        query = query.where(sa.exists().where(tracks.c.key == side, store.visible()))
    with reading(store.engine) as connection:
        return {
            (first, second): PairEvidence(*columns, tuple(Segment(**one) for one in segments))  # type: ignore[call-arg]
            for page in ([()] if keys is None else pages(list(keys)))
            for first, second, *columns, segments in connection.execute(query, {"keys": page})
        }


def _row(link: Link) -> dict[str, Any]:
    return asdict(link.evidence) | {
        "first": link.first.key,
        "second": link.second.key,
        "first_sequence": link.first.sequence,
        "second_sequence": link.second.sequence,
        "version": SCORING_VERSION,
        "cover_until": link.cover_until,
    }
