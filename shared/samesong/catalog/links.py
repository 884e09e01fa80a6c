"""Links between tracks. Each holds the pair's own evidence, and is judged when it is read.

A link names the versions of the two tracks that it was made from, and counts only while both are current.
So an update or a removal takes its links out of sight at once, however late they are written.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple

import sqlalchemy as sa

from samesong.catalog.changes import TRACK_FIELDS
from samesong.catalog.database import reading, writing
from samesong.catalog.decisions import decisions_about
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
    *(
        sa.Column(name, sa.Double)
        for name in ("audio", "title", "lyrics", "heard", "query_share", "match_share")
    ),
    sa.Column("semitones", sa.Integer),
    sa.Column("tempo_ratio", sa.Double),
    sa.Column("segments", sa.JSON, nullable=False),
)


class Link(NamedTuple):
    """`first` is the track with the lesser id, so that a pair has one row whichever side finds it."""

    first: Record
    second: Record
    evidence: PairEvidence


_EVIDENCE = [links.c[field.name] for field in fields(PairEvidence)]


def _is_current(track: sa.FromClause, side: str) -> sa.ColumnElement[bool]:
    return (track.c.key == links.c[side]) & (track.c.sequence == links.c[f"{side}_sequence"])


def _side(mine: str, other: str) -> sa.Select[Any]:
    """The current links in which the track with the bound id is `mine`."""
    me = tracks.alias("me")
    return (
        sa.select(
            sa.literal(mine == "second"),
            *(tracks.c[name] for name in TRACK_FIELDS),
            *_EVIDENCE,
        )
        .select_from(links)
        .join(me, _is_current(me, mine))
        .join(tracks, _is_current(tracks, other))
        .where(me.c.id == sa.bindparam("id"))
    )


_CURRENT = sa.union_all(_side("first", "second"), _side("second", "first"))
_PARTNERS = sa.union_all(
    *(
        sa.select(
            links.c[other],
            (links.c[f"{mine}_sequence"] == sa.bindparam("sequence")) & _is_current(tracks, other),
        )
        .join(tracks, tracks.c.key == links.c[other])
        .where(links.c[mine] == sa.bindparam("key"))
        for mine, other in (("first", "second"), ("second", "first"))
    )
)
_BETWEEN = sa.select(links.c.first, links.c.second, *_EVIDENCE).where(
    *(sa.exists().where(_is_current(tracks, side)) for side in ("first", "second"))
)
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
            (a.key, b.key): _row((a.key, a.sequence), (b.key, b.sequence), evidence)
            for a, b, evidence in sorted(found, key=lambda link: link[0].sequence + link[1].sequence)
        }
        with writing(self._store.engine) as connection:
            _upsert(connection, list(rows.values()))
            if checked:
                connection.execute(
                    _DROP_EARLIER, [{"track": id, "sequence": at} for id, at in checked.items()]
                )

    def partners(self, record: Record) -> tuple[set[int], set[int]]:
        """The keys that this version of a track has a current link with, and those that any version has."""
        with reading(self._store.engine) as connection:
            rows = connection.execute(_PARTNERS, {"key": record.key, "sequence": record.sequence}).all()
        return {key for key, current in rows if current}, {key for key, _ in rows}

    def current(self, keys: Sequence[int] | None = None) -> Iterator[tuple[int, int, PairEvidence]]:
        """The two keys and the evidence of every current link, or of those that touch `keys`."""
        query = (
            _BETWEEN if keys is None else _BETWEEN.where(links.c.first.in_(keys) | links.c.second.in_(keys))
        )
        with reading(self._store.engine) as connection:
            for first, second, *evidence in connection.execute(query):
                yield first, second, _evidence(evidence)

    def matches(self, id: str) -> list[Match]:
        """A track's links that are at least `possible` at the catalog's present size, best first."""
        size, decisions = self._store.counters().tracks, decisions_about(self._store, id)
        with reading(self._store.engine) as connection:
            rows = connection.execute(_CURRENT, {"id": id}).all()
        found = {record.track: PairEvidence() for record in self._store.by_id(decisions)} if decisions else {}
        for swapped, *row in rows:
            evidence = _evidence(row[len(TRACK_FIELDS) :])
            found[Track(*row[: len(TRACK_FIELDS)])] = evidence.swapped() if swapped else evidence
        matches = (
            fusion.as_match(track, evidence, *fusion.judge(evidence, size, decisions.get(track.id)))
            for track, evidence in found.items()
        )
        kept = (one for one in matches if one.verdict != "none")
        return sorted(kept, key=lambda one: (-one.score, one.verdict != "duplicate", one.id))


def reorient(connection: sa.Connection, keys: Sequence[int]) -> None:
    """After these tracks have changed ids, make the lesser id the first of each of their links again."""
    a, b = tracks.alias("a"), tracks.alias("b")
    found = connection.execute(
        sa.select(a.c.id, b.c.id, *links.c[:4], *_EVIDENCE)
        .join_from(links, a, a.c.key == links.c.first)
        .join(b, b.c.key == links.c.second)
        .where(links.c.first.in_(keys) | links.c.second.in_(keys))
    )
    for first_id, second_id, first, second, first_sequence, second_sequence, *evidence in found.all():
        if first_id > second_id:
            connection.execute(links.delete().filter_by(first=first, second=second))
            row = _row((second, second_sequence), (first, first_sequence), _evidence(evidence).swapped())
            _upsert(connection, [row])


def _row(first: tuple[int, int], second: tuple[int, int], evidence: PairEvidence) -> dict[str, Any]:
    """Each side is a key and a sequence number."""
    sides = {"first": first[0], "second": second[0], "first_sequence": first[1], "second_sequence": second[1]}
    return sides | asdict(evidence)


def _upsert(connection: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
    old = links.c
    upsert(
        connection,
        links,
        rows,
        lambda new: (new.first_sequence >= old.first_sequence) & (new.second_sequence >= old.second_sequence),
    )


def _evidence(columns: Sequence[Any]) -> PairEvidence:
    return replace(PairEvidence(*columns[:-1]), segments=tuple(Segment(**one) for one in columns[-1]))
