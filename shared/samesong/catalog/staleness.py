"""Notes which derived rows a change has outdated, in the transaction that makes the change."""

import secrets
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from samesong.catalog.database import pages
from samesong.catalog.schema import (
    checks,
    decisions,
    links,
    memberships,
    names,
    outbox,
    tasks,
    tracks,
    ungrouped,
)
from samesong.catalog.upsert import upsert

_OTHER = tracks.alias("other")
_DECIDED = sa.union_all(
    *(
        sa.select(tracks.c.key, _OTHER.c.key).where(
            tracks.c.sequence > sa.bindparam("sequence"), tracks.c.id == mine, _OTHER.c.id == other
        )
        for mine, other in (decisions.c["first", "second"], decisions.c["second", "first"])
    )
)


def new_mark() -> int:
    """Whoever clears a mark names the one that it saw, so a cause that came meanwhile stays marked."""
    return 1 + secrets.randbits(62)


def mark_ungrouped(connection: sa.Connection, keys: Collection[int]) -> None:
    mark = new_mark()
    upsert(connection, ungrouped, [{"key": key, "mark": mark} for key in set(keys)])
    mark_unpublished(connection, keys)


def mark_unpublished(connection: sa.Connection, keys: Collection[int]) -> None:
    mark = new_mark()
    rows = [{"key": key, "mark": mark, "until": 0} for key in set(keys)]
    upsert(connection, outbox, rows, merged=lambda _: {"until": outbox.c.until})


def outdate_groups(connection: sa.Connection, keys: Collection[int], others: Collection[int] = ()) -> None:
    """These tracks have changed, which may change their own groups and those of their partners."""
    mark_ungrouped(connection, {*keys, *others, *_partners(connection, keys)})


def decided_since(connection: sa.Connection, sequence: int) -> set[int]:
    """Both tracks of each decided pair, link or no link, of which one has changed after a sequence number."""
    return {key for pair in connection.execute(_DECIDED, {"sequence": sequence}) for key in pair}


def outdate_checks(connection: sa.Connection, removed: Collection[int]) -> None:
    """A track is linked to only a few copies of a recording. When one goes, its partners look again."""
    for page in pages(list(removed)):
        copies = sa.select(memberships.c.key).filter_by(kind="recording").where(memberships.c.key.in_(page))
        for partners in pages(sorted(_partners(connection, connection.scalars(copies).all()))):
            connection.execute(checks.delete().where(checks.c.key.in_(partners)))


def outdate_queue(connection: sa.Connection, keys: Collection[int]) -> None:
    """Drop the words of these tracks, and their tasks. The next regrouping and audit make them again."""
    for column in (names.c.key, tasks.c.first, tasks.c.second) if keys else ():
        connection.execute(column.table.delete().where(column.in_(keys)))


def carry_links(connection: sa.Connection, moved: Sequence[tuple[int, int, int]], **values: int) -> None:
    """Keep the links of tracks that have a new sequence number: (key, old, new). Their checks lapse."""
    rows = [{"track": key, "old": old, "new": new} for key, old, new in moved]
    for side in ("first", "second") if rows else ():
        current: dict[str, object] = {side: sa.bindparam("track"), f"{side}_sequence": sa.bindparam("old")}
        update = (
            links.update().filter_by(**current).values({f"{side}_sequence": sa.bindparam("new"), **values})
        )
        connection.execute(update, rows)


def _partners(connection: sa.Connection, keys: Collection[int]) -> set[int]:
    return {
        key
        for page in pages(list(keys))
        for mine, other in ((links.c.first, links.c.second), (links.c.second, links.c.first))
        for key in connection.scalars(sa.select(other).where(mine.in_(page)))
    }
