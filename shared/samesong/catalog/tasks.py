"""The stored queue of pairs that need a person, and who is working on which."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from samesong.catalog.changes import new_revision
from samesong.catalog.database import pages, reading, writing
from samesong.catalog.schema import claims, counters, tasks
from samesong.catalog.store import Store
from samesong.catalog.upsert import upsert
from samesong.types import Need

CLAIM_SECONDS = 90
MOST_COUNTED = 100_000

Keys = tuple[int, int]  # the lesser first
Place = tuple[float, int, int]  # in the queue, which runs from the highest down


class Task(NamedTuple):
    first: int
    second: int
    need: Need
    priority: float
    reason: str | None = None
    collections: frozenset[str] = frozenset()

    @property
    def place(self) -> Place:
        return self.priority, self.first, self.second


_TASKS = sa.select(*tasks.c[Task._fields[:-1]]).where(tasks.c.priority > 0)


def replace_tasks(connection: sa.Connection, scope: Collection[int], found: Iterable[Task]) -> None:
    """Of the pairs that touch `scope`. An audit's findings stay.

    Here and below, `+ ""` keeps SQLite from choosing the index of a column that few values divide.
    """
    for page in pages(list(scope)):
        for side in (tasks.c.first, tasks.c.second):
            connection.execute(tasks.delete().where(side.in_(page), tasks.c.need + "" != "audit"))
    _insert(connection, found)


def replace_findings(store: Store, found: Iterable[Task], sequence: int) -> None:
    """Unless the catalog has changed since `sequence`, when they may name a track that is erased."""
    with writing(store.engine) as connection:
        if connection.scalar(sa.select(counters.c.sequence).with_for_update()) == sequence:
            connection.execute(tasks.delete().filter_by(need="audit"))
            _insert(connection, found)


def read_tasks(
    store: Store, collections: Sequence[str], need: Need | None, after: Place | None, count: int
) -> tuple[list[Task], int]:
    """The next tasks of any of the collections, and how many there are in all."""
    found: set[Task] = set()
    chosen = _TASKS.where(tasks.c.need == need) if need else _TASKS
    order = tasks.c["priority", "first", "second"]
    with reading(store.engine) as connection:
        for collection in collections or [""]:
            query = chosen.where(tasks.c.collection == collection).order_by(*map(sa.desc, order)).limit(count)
            query = query.where(sa.tuple_(*order) < sa.tuple_(*after)) if after else query
            found.update(Task(*row) for row in connection.execute(query))
        pairs = chosen.with_only_columns(*order).where(tasks.c.collection.in_(collections or [""]))
        counted = (pairs.distinct() if collections[1:] else pairs).limit(MOST_COUNTED).subquery()
        total = connection.scalars(sa.select(sa.func.count()).select_from(counted)).one()
    return sorted(found, key=lambda task: task.place, reverse=True)[:count], total


def tasks_of(store: Store, keys: Collection[int]) -> list[Task]:
    """Those that touch any of `keys`."""
    touching = [
        _TASKS.where(side.in_(page), tasks.c.collection + "" == "")
        for page in pages(list(keys))
        for side in (tasks.c.first, tasks.c.second)
    ]
    with reading(store.engine) as connection:
        return [Task(*row) for query in touching for row in connection.execute(query)]


def claim(store: Store, keys: Keys, reviewer: str) -> None:
    """In place of the reviewer's earlier claim, unless another has this pair."""
    now, pair = new_revision(), {"first": keys[0], "second": keys[1]}
    with writing(store.engine) as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("LOCK TABLE claims IN EXCLUSIVE MODE")
        connection.execute(claims.delete().where((claims.c.until < now) | (claims.c.reviewer == reviewer)))
        if not connection.scalar(sa.select(claims.c.reviewer).filter_by(**pair)):
            connection.execute(
                claims.insert(), {"reviewer": reviewer, **pair, "until": now + CLAIM_SECONDS * 10**6}
            )


def holders(store: Store) -> dict[Keys, str]:
    with reading(store.engine) as connection:
        rows = connection.execute(sa.select(claims).where(claims.c.until >= new_revision()))
        return {(row.first, row.second): row.reviewer for row in rows}


def _insert(connection: sa.Connection, found: Iterable[Task]) -> None:
    rows = [
        dict(zip(Task._fields[:-1], task, strict=False), collection=name)
        for task in found
        for name in ("", *task.collections)
    ]
    upsert(connection, tasks, rows)
