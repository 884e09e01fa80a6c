"""The units that a shared dedup has left, so that its progress is known without a look at every track."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from samesong.catalog.checks import Check, Unit
from samesong.catalog.database import reading, writing
from samesong.catalog.schema import units
from samesong.catalog.staleness import new_mark
from samesong.catalog.store import Store
from samesong.catalog.upsert import upsert


def note_units(store: Store, check: Check, planned: Sequence[Unit]) -> None:
    """They take the place of those of an earlier run."""
    shared = {"kind": _kind(check), "mark": new_mark()}
    with writing(store.engine) as connection:
        connection.execute(units.delete().filter_by(kind=shared["kind"]))
        upsert(connection, units, [one._asdict() | shared for one in planned])


@contextmanager
def doing_unit(store: Store, check: Check, first: int) -> Iterator[None]:
    """It is then done, unless a new run has asked for it meanwhile."""
    unit = {"kind": _kind(check), "first": first}
    with reading(store.engine) as connection:
        mark = connection.scalar(sa.select(units.c.mark).filter_by(**unit))
    yield
    if mark:
        with writing(store.engine) as connection:
            connection.execute(units.delete().filter_by(**unit, mark=mark))


def tracks_left(store: Store, check: Check) -> int:
    with reading(store.engine) as connection:
        return int(
            connection.scalar(sa.select(sa.func.sum(units.c.unchecked)).filter_by(kind=_kind(check))) or 0
        )


def _kind(check: Check) -> str:
    return hashlib.sha256(f"{check.bits} {check.between}".encode()).hexdigest()[:8]
