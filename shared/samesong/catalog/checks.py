"""Which tracks have had their links looked for. This is what lets deduplication resume, and run in parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from samesong.catalog.database import pages, reading, writing
from samesong.catalog.evidence import SCORING_VERSION
from samesong.catalog.schema import checks, tracks
from samesong.catalog.selection import Between
from samesong.catalog.staleness import mark_unpublished
from samesong.catalog.store import Record, Store
from samesong.catalog.upsert import upsert
from samesong.types import SIGNALS, Signal

UNIT = 50  # track keys
REOPENED_WITHIN = 13  # runs
FEWEST_REOPENED = 1000  # tracks, in one run

_LAPSE = checks.update().values(version=0)


@dataclass(frozen=True, slots=True)
class Check:
    """How links are looked for: by which signals, and between which collections."""

    use: tuple[Signal, ...] = SIGNALS
    between: Between = field(default_factory=Between)

    @property
    def bits(self) -> int:
        return sum(1 << SIGNALS.index(signal) for signal in self.use)


class Unit(NamedTuple):
    """The tracks with keys from `first` up to, but not including, `first + UNIT`."""

    first: int
    unchecked: int


def unchecked_units(store: Store, check: Check, until: int) -> list[Unit]:
    """The units that hold unchecked tracks, among the changes up to the sequence number `until`."""
    number = (tracks.c.key // sa.literal_column(str(UNIT), sa.Integer)).label("number")
    query = _unchecked(check, number, sa.func.count()).where(tracks.c.sequence <= until, store.visible())
    with reading(store.engine) as connection:
        return [
            Unit(at * UNIT, count)
            for at, count in connection.execute(query.group_by(number).order_by(number))
        ]


def unchecked_keys(store: Store, check: Check, first: int, count: int | None = None) -> list[int]:
    query = _unchecked(check, tracks.c.key).where(tracks.c.key.between(first, first + (count or UNIT) - 1))
    with reading(store.engine) as connection:
        return list(connection.scalars(query))


def mark_checked(store: Store, records: Sequence[Record], check: Check, seen: int = 0) -> None:
    """Checks of the same state of a track, between the same collections, add up their signals."""
    how = {"signals": check.bits, "pairs": str(check.between), "version": SCORING_VERSION, "seen": seen}
    rows = {one.key: {"key": one.key, "sequence": one.sequence, **how} for one in records}
    old = checks.c

    def combined(new: Any) -> dict[str, Any]:
        same = (new.sequence == old.sequence) & (new.version == old.version) & (new.pairs == old.pairs)
        return {"signals": sa.case((same, new.signals.bitwise_or(old.signals)), else_=new.signals)}

    with writing(store.engine) as connection:
        upsert(connection, checks, list(rows.values()), lambda new: new.sequence >= old.sequence, combined)
        mark_unpublished(connection, rows)


def forget_checks(store: Store, between: Between | None = None) -> None:
    """Of every track, or of those in the collections of some pairs."""
    chosen = sa.select(tracks.c.key).where(tracks.c.collection.in_(between.collections)) if between else None
    with writing(store.engine) as connection:
        connection.execute(_LAPSE.where(sa.true() if chosen is None else checks.c.key.in_(chosen)))


def reopen_oldest_checks(store: Store, check: Check) -> None:
    """A track has not searched those that came after it. The ones that have missed the most look again."""
    counters, own = store.counters(), checks.alias("own").c
    oldest = sa.select(own.key).filter_by(signals=check.bits, pairs="", version=SCORING_VERSION)
    is_current = sa.exists().where(tracks.c.key == own.key, tracks.c.sequence == own.sequence)
    oldest = oldest.where(own.seen < counters.sequence, is_current).order_by(own.seen, own.key)
    count = max(FEWEST_REOPENED, -(-counters.size.tracks // REOPENED_WITHIN))
    with reading(store.engine) as connection:
        keys = connection.scalars(oldest.limit(count)).all()
    for page in pages(sorted(keys)):
        with writing(store.engine) as connection:
            connection.execute(_LAPSE.where(checks.c.key.in_(page)))


def _unchecked(check: Check, *columns: sa.ColumnElement[int]) -> sa.Select[*tuple[int, ...]]:
    enough = checks.c.signals.bitwise_and(check.bits) == check.bits
    current = (checks.c.sequence == tracks.c.sequence) & (checks.c.version >= SCORING_VERSION)
    wide = checks.c.pairs.in_(["", str(check.between)])
    done = sa.exists().where(checks.c.key == tracks.c.key, current, enough, wide)
    query = sa.select(*columns).select_from(tracks).where(~tracks.c.removed, ~done)
    return query.where(_has_earlier_partner(check.between)) if check.between else query


def _has_earlier_partner(between: Between) -> sa.ColumnElement[bool]:
    """The later track of a pair finds the earlier. So a reference that was there first needs no checks."""
    other = tracks.alias("other")

    def earliest(name: str) -> sa.ScalarSelect[int]:
        return sa.select(sa.func.min(other.c.sequence)).where(other.c.collection == name).scalar_subquery()

    sides = ((a, b) for pair in between.pairs for a, b in (pair, pair[::-1]))
    return sa.or_(*((tracks.c.collection == a) & (tracks.c.sequence > earliest(b)) for a, b in sides))
