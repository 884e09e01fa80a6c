"""Tells whether a state of the catalog lies in its past.

After a restore from backup, sequence numbers are used again for other changes. So each state also has a
random mark, and whatever was made from a state whose mark is gone must be made again.
"""

from typing import NamedTuple

import sqlalchemy as sa

from samesong.catalog.database import reading
from samesong.catalog.schema import counters, history
from samesong.catalog.staleness import new_mark
from samesong.catalog.upsert import upsert
from samesong.errors import CatalogError

_KEPT = 100_000  # changes, and as many more as there are tracks: past that, starting afresh is as quick
_PRUNED_ONCE_IN = 64  # transactions
_MARK = sa.select(history.c.mark).filter_by(sequence=sa.bindparam("sequence"))


class Moment(NamedTuple):
    sequence: int = 0
    mark: int = 0


class DivergedError(CatalogError):
    """The catalog has been restored or replaced since."""


def advance(connection: sa.Connection, sequence: int, **values: object) -> None:
    """Make this the sequence number of the latest change, and set other counters."""
    mark = new_mark()
    upsert(connection, history, [{"sequence": sequence, "mark": mark}], lambda _: sa.false())
    connection.execute(counters.update().values(sequence=sequence, **values))
    if not mark % _PRUNED_ONCE_IN:
        oldest = sa.select(counters.c.sequence - counters.c.tracks - _KEPT).scalar_subquery()
        connection.execute(history.delete().where(history.c.sequence < oldest))


def has_passed(engine: sa.Engine, moment: Moment) -> bool:
    with reading(engine) as connection:
        return not moment.sequence or connection.scalar(_MARK, {"sequence": moment.sequence}) == moment.mark


def require_passed(engine: sa.Engine, moment: Moment) -> None:
    if not has_passed(engine, moment):
        raise DivergedError("the catalog was restored or replaced meanwhile")
