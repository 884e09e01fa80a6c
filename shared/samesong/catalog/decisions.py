"""Reviewers' decisions on pairs of tracks. They are kept by id, so they outlast updates and removals."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from samesong.catalog.database import pages, reading, writing
from samesong.catalog.schema import decisions, tracks
from samesong.catalog.store import Store
from samesong.catalog.upsert import upsert
from samesong.errors import InputError
from samesong.types import Decision

_ID = sa.bindparam("id", type_=sa.Text)
_ABOUT = sa.union_all(
    sa.select(decisions.c.second, decisions.c.decision).where(decisions.c.first == _ID),
    sa.select(decisions.c.first, decisions.c.decision).where(decisions.c.second == _ID),
)


def decide(store: Store, a: str, b: str, decision: Decision | None) -> None:
    """Record a decision in place of any earlier one. None forgets it."""
    if a == b:
        raise InputError("a decision needs two different tracks")
    first, second = sorted(store.record(id).track.id for id in (a, b))
    with writing(store.engine) as connection:
        if decision is None:
            connection.execute(decisions.delete().filter_by(first=first, second=second))
        else:
            _write(connection, {(first, second): decision})


def carry_decisions(connection: sa.Connection, new_ids: Mapping[str, str]) -> None:
    """Let decisions follow tracks that change their ids. Those about a track that is replaced end with it."""
    for page in pages(list(set(new_ids.values()) - new_ids.keys())):
        connection.execute(decisions.delete().where(_touching(page)))
    carried = {}
    for page in pages(list(new_ids)):
        about = _touching(page)
        for *pair, decision in connection.execute(sa.select(decisions).where(about)).all():
            first, second = sorted(new_ids.get(id, id) for id in pair)
            if first != second:
                carried[first, second] = decision
        connection.execute(decisions.delete().where(about))
    _write(connection, carried)


def _touching(ids: Sequence[str]) -> sa.ColumnElement[bool]:
    return decisions.c.first.in_(ids) | decisions.c.second.in_(ids)


def _write(connection: sa.Connection, decided: Mapping[tuple[str, str], Decision]) -> None:
    rows = [{"first": a, "second": b, "decision": decision} for (a, b), decision in decided.items()]
    upsert(connection, decisions, rows, lambda _: sa.true())


def decisions_about(store: Store, id: str) -> dict[str, Decision]:
    """By the other track's id."""
    with reading(store.engine) as connection:
        return dict(connection.execute(_ABOUT, {"id": id}).all())


def decided_pairs(store: Store, keys: Sequence[int] | None = None) -> dict[tuple[int, int], Decision]:
    """The decisions between live tracks, by their keys: all of them, or those that touch `keys`."""
    a, b = tracks.alias("a"), tracks.alias("b")
    query = (
        sa.select(a.c.key, b.c.key, decisions.c.decision)
        .join(a, (a.c.id == decisions.c.first) & ~a.c.removed)
        .join(b, (b.c.id == decisions.c.second) & ~b.c.removed)
    )
    wanted = query if keys is None else sa.union(*(query.where(side.c.key.in_(keys)) for side in (a, b)))
    with reading(store.engine) as connection:
        return {(first, second): decision for first, second, decision in connection.execute(wanted)}
