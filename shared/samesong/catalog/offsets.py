"""How far the services' queue of changes has been applied. A backup holds this, so it can catch up."""

from collections.abc import Mapping

import sqlalchemy as sa

from samesong.catalog.database import reading, writing
from samesong.catalog.schema import offsets
from samesong.catalog.store import Store
from samesong.catalog.upsert import upsert

_ALL = sa.select(offsets)


def read_offsets(store: Store) -> dict[int, int]:
    """By partition."""
    with reading(store.engine) as connection:
        return dict(connection.execute(_ALL).all())


def move_offsets(store: Store, old: Mapping[int, int], new: Mapping[int, int]) -> bool:
    """Store the new offsets. Says whether each was still as in `old`: any other is left alone."""
    with writing(store.engine) as connection:
        moves = (offsets.update().filter_by(partition=one, applied=old[one]) for one in sorted(new))
        counts = [
            connection.execute(move.values(applied=new[one])).rowcount
            for one, move in zip(sorted(new), moves, strict=True)
        ]
    return all(counts)


def raise_offsets(store: Store, least: Mapping[int, int]) -> None:
    rows = [{"partition": one, "applied": offset} for one, offset in least.items()]
    with writing(store.engine) as connection:
        upsert(connection, offsets, rows, lambda new: new.applied > offsets.c.applied)
