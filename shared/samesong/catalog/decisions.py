"""Reviewers' decisions on pairs of tracks. Each is kept by id, with the audio that it was about."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from samesong.catalog.changes import drop_unused
from samesong.catalog.database import pages, reading, writing
from samesong.catalog.schema import decisions, tracks
from samesong.catalog.staleness import mark_ungrouped
from samesong.catalog.store import Store
from samesong.catalog.upsert import upsert
from samesong.errors import InputError
from samesong.types import Decision


class Side(NamedTuple):
    """A track of a decided pair, with the content that it had then and has now."""

    key: int
    id: str
    decided: str | None
    content: str | None


class StoredDecision(NamedTuple):
    first: Side
    second: Side
    decision: Decision


_A, _B = tracks.alias("a"), tracks.alias("b")
_LIVE = (
    sa.select(
        *(_A.c.key, _A.c.id, decisions.c.first_content, _A.c.content),
        *(_B.c.key, _B.c.id, decisions.c.second_content, _B.c.content),
        decisions.c.decision,
    )
    .select_from(decisions)
    .join(_A, (_A.c.id == decisions.c.first) & ~_A.c.removed)
    .join(_B, (_B.c.id == decisions.c.second) & ~_B.c.removed)
)


@lru_cache(100)
def _select(scope: tuple[str, ...], *, touching: bool) -> sa.Executable:
    live = _LIVE.where(*(side.c.collection.in_(scope) for side in (_A, _B) if scope))
    keys = sa.bindparam("keys", type_=sa.BigInteger, expanding=True)
    return sa.union(*(live.where(side.c.key.in_(keys)) for side in (_A, _B))) if touching else live


def decide(store: Store, a: str, b: str, decision: Decision | None) -> None:
    """Record a decision in place of any earlier one. None forgets it."""
    if a == b:
        raise InputError("a decision needs two different tracks")
    records = [store.record(id) for id in (a, b)]
    row = _row([(record.track.id, record.content) for record in records], decision)
    with writing(store.engine) as connection:
        earlier = _take(
            connection, (decisions.c.first == row["first"]) & (decisions.c.second == row["second"])
        )
        upsert(connection, decisions, [row] if decision else [])
        _release(connection, earlier)
        mark_ungrouped(connection, [record.key for record in records])


def carry_decisions(connection: sa.Connection, new_ids: Mapping[str, str]) -> None:
    """Let decisions follow tracks that change their ids. Those about a track that is replaced end with it."""
    replaced = set(new_ids.values()) - new_ids.keys()
    ended = [row for page in pages(list(replaced)) for row in _take(connection, _about(page))]
    carried = []
    for old in [row for page in pages(list(new_ids)) for row in _take(connection, _about(page))]:
        sides = (old.first, old.first_content), (old.second, old.second_content)
        carried.append(_row([(new_ids.get(id, id), content) for id, content in sides], old.decision))
    upsert(connection, decisions, carried)
    _release(connection, ended)


def stored_decisions(store: Store, keys: Collection[int] | None = None) -> list[StoredDecision]:
    """The decisions between live tracks: all of them, or those that touch `keys`."""
    with reading(store.engine) as connection:
        rows = {
            tuple(row)
            for page in ([()] if keys is None else pages(list(keys)))
            for row in connection.execute(_select(store.scope, touching=keys is not None), {"keys": page})
        }
    found = (StoredDecision(Side(*row[:4]), Side(*row[4:8]), row[8]) for row in rows)
    return sorted(found, key=lambda one: (one.first.id, one.second.id))


def _about(ids: Sequence[str]) -> sa.ColumnElement[bool]:
    return decisions.c.first.in_(ids) | decisions.c.second.in_(ids)


def _take(connection: sa.Connection, which: sa.ColumnElement[bool]) -> Sequence[Any]:
    rows = connection.execute(sa.select(decisions).where(which)).all()
    connection.execute(decisions.delete().where(which))
    return rows


def _release(connection: sa.Connection, rows: Sequence[Any]) -> None:
    for page in pages([content for row in rows for content in (row.first_content, row.second_content)]):
        drop_unused(connection, page)


def _row(sides: list[tuple[str, str | None]], decision: Decision | None) -> dict[str, Any]:
    (first, first_content), (second, second_content) = sorted(sides, key=lambda side: side[0])
    names = decisions.c.keys()
    return dict(zip(names, (first, second, decision, first_content, second_content), strict=True))
