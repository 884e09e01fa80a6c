"""Which tracks have had their links looked for. This is what lets deduplication resume, and run in parts."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from samesong.catalog.database import reading, writing
from samesong.catalog.evidence import SCORING_VERSION
from samesong.catalog.schema import checks, tracks
from samesong.catalog.store import Record, Store
from samesong.catalog.upsert import upsert
from samesong.types import SIGNALS, Signal

UNIT = 50  # track keys


class Unit(NamedTuple):
    """The tracks with keys from `first` up to, but not including, `first + UNIT`."""

    first: int
    unchecked: int


def unchecked_units(store: Store, use: Collection[Signal], until: int) -> list[Unit]:
    """The units that hold unchecked tracks, among the changes up to the sequence number `until`."""
    number = (tracks.c.key // sa.literal_column(str(UNIT), sa.Integer)).label("number")
    query = _unchecked(use, number, sa.func.count()).where(tracks.c.sequence <= until)
    with reading(store.engine) as connection:
        return [
            Unit(at * UNIT, count)
            for at, count in connection.execute(query.group_by(number).order_by(number))
        ]


def unchecked_keys(store: Store, use: Collection[Signal], first: int) -> list[int]:
    with reading(store.engine) as connection:
        return list(
            connection.scalars(
                _unchecked(use, tracks.c.key).where(tracks.c.key.between(first, first + UNIT - 1))
            )
        )


def mark_checked(store: Store, records: Sequence[Record], use: Collection[Signal]) -> None:
    """Checks of the same state of a track add up their signals."""
    rows = {
        one.key: {"key": one.key, "sequence": one.sequence, "signals": _bits(use), "version": SCORING_VERSION}
        for one in records
    }
    old = checks.c

    def combined(new: Any) -> dict[str, Any]:
        same = (new.sequence == old.sequence) & (new.version == old.version)
        return {"signals": sa.case((same, new.signals.bitwise_or(old.signals)), else_=new.signals)}

    with writing(store.engine) as connection:
        upsert(connection, checks, list(rows.values()), lambda new: new.sequence >= old.sequence, combined)


def forget_checks(store: Store) -> None:
    with writing(store.engine) as connection:
        connection.execute(checks.delete())


def _bits(use: Collection[Signal]) -> int:
    return sum(1 << SIGNALS.index(signal) for signal in use)


def _unchecked(use: Collection[Signal], *columns: sa.ColumnElement[int]) -> sa.Select[*tuple[int, ...]]:
    enough = checks.c.signals.bitwise_and(_bits(use)) == _bits(use)
    current = (checks.c.sequence == tracks.c.sequence) & (checks.c.version >= SCORING_VERSION)
    done = sa.exists().where(checks.c.key == tracks.c.key, current, enough)
    return sa.select(*columns).select_from(tracks).where(~tracks.c.removed, ~done)
