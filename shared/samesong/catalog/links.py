"""Links between tracks. Each holds the pair's own evidence, and is judged when it is read.

A link names the versions of the two tracks that it was made from, and counts only while both are current.
So an update or a removal takes its links out of sight at once, however late they are written.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple

import sqlalchemy as sa

from samesong.catalog.changes import TRACK_FIELDS
from samesong.catalog.database import reading, writing
from samesong.catalog.schema import metadata, tracks
from samesong.catalog.store import Record, Store
from samesong.catalog.upsert import upsert
from samesong.ranking import fusion
from samesong.ranking.evidence import PairEvidence
from samesong.types import Match, Segment, Track

# `first` and `second` are track keys. The evidence describes the second relative to the first.
links = sa.Table(
    "links",
    metadata,
    sa.Column("first", sa.BigInteger, primary_key=True),
    sa.Column("second", sa.BigInteger, primary_key=True, index=True),
    sa.Column("first_sequence", sa.BigInteger, nullable=False),
    sa.Column("second_sequence", sa.BigInteger, nullable=False),
    *(sa.Column(name, sa.Double) for name in ("audio", "title", "lyrics")),
    sa.Column("semitones", sa.Integer),
    sa.Column("tempo_ratio", sa.Double),
    sa.Column("segments", sa.JSON, nullable=False),
)


class Link(NamedTuple):
    """`first` is the track with the lesser id, so that a pair has one row whichever side finds it."""

    first: Record
    second: Record
    evidence: PairEvidence


def _side(mine: str, other: str) -> sa.Select[Any]:
    """The current links in which the track with the bound id is `mine`."""
    me = tracks.alias("me")
    return (
        sa.select(
            sa.literal(mine == "second"),
            *(tracks.c[name] for name in TRACK_FIELDS),
            *(links.c[field.name] for field in fields(PairEvidence)),
        )
        .select_from(links)
        .join(me, (me.c.key == links.c[mine]) & (me.c.sequence == links.c[f"{mine}_sequence"]))
        .join(tracks, (tracks.c.key == links.c[other]) & (tracks.c.sequence == links.c[f"{other}_sequence"]))
        .where(me.c.id == sa.bindparam("id"))
    )


_CURRENT = sa.union_all(_side("first", "second"), _side("second", "first"))
_KEY = sa.select(tracks.c.key).where(tracks.c.id == sa.bindparam("track")).scalar_subquery()
_DROP_EARLIER = links.delete().where(
    ((links.c.first == _KEY) & (links.c.first_sequence < sa.bindparam("sequence")))
    | ((links.c.second == _KEY) & (links.c.second_sequence < sa.bindparam("sequence")))
)


class Links:
    def __init__(self, store: Store) -> None:
        self._store = store

    def write(self, found: Sequence[Link], checked: Mapping[str, int]) -> None:
        """Store links, and drop those of earlier versions of the tracks `checked`: sequence numbers by id."""
        rows = {
            (first.key, second.key): {
                "first": first.key,
                "second": second.key,
                "first_sequence": first.sequence,
                "second_sequence": second.sequence,
                **asdict(evidence),
            }
            for first, second, evidence in sorted(found, key=lambda link: link[0].sequence + link[1].sequence)
        }
        old = links.c
        with writing(self._store.engine) as connection:
            upsert(
                connection,
                links,
                list(rows.values()),
                lambda new: (
                    (new.first_sequence >= old.first_sequence) & (new.second_sequence >= old.second_sequence)
                ),
            )
            if checked:
                connection.execute(
                    _DROP_EARLIER, [{"track": id, "sequence": at} for id, at in checked.items()]
                )

    def partners(self, key: int) -> list[int]:
        """The keys that any version of this track is linked with."""
        query = sa.union(
            sa.select(links.c.second).where(links.c.first == key),
            sa.select(links.c.first).where(links.c.second == key),
        )
        with reading(self._store.engine) as connection:
            return list(connection.scalars(query))

    def matches(self, id: str) -> list[Match]:
        """A track's links that are at least `possible` at the catalog's present size, best first."""
        size = self._store.counters().tracks
        with reading(self._store.engine) as connection:
            rows = connection.execute(_CURRENT, {"id": id}).all()
        matches = []
        for swapped, *row, segments in rows:
            track, rest = Track(*row[: len(TRACK_FIELDS)]), row[len(TRACK_FIELDS) :]
            evidence = replace(PairEvidence(*rest), segments=tuple(Segment(**one) for one in segments))
            matches.append(
                fusion.as_match(
                    track, evidence.swapped() if swapped else evidence, fusion.judge(evidence, size)
                )
            )
        return sorted((one for one in matches if one.verdict != "none"), key=lambda one: (-one.score, one.id))
