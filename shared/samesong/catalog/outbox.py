"""The tracks whose matches are to be published.

The transaction that may change a track's matches marks it here. A publisher claims some for a while, and
clears those whose mark is still its own. So the last message about a track is never an outdated one, even
if a publisher stalls and sends it late.
"""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from samesong.catalog.changes import new_revision
from samesong.catalog.database import pages, reading, writing
from samesong.catalog.evidence import Size
from samesong.catalog.schema import links, outbox, outbox_state, tracks
from samesong.catalog.staleness import mark_unpublished, new_mark
from samesong.catalog.store import Store
from samesong.catalog.upsert import upsert

_BATCH = 200  # tracks
_SCANNED = 5000  # keys, in one step of publishing again


def claim(store: Store, seconds: float) -> dict[int, int]:
    """Some marked tracks that nobody else has claimed: their marks by key."""
    now = new_revision()
    free = sa.select(outbox.c.key).where(outbox.c.until < now).order_by(outbox.c.key).limit(_BATCH)
    with reading(store.engine) as connection:
        if connection.scalar(free) is None:
            return {}
    with writing(store.engine) as connection:
        keys, mark = connection.scalars(free.with_for_update(skip_locked=True)).all(), new_mark()
        claimed = outbox.update().where(outbox.c.key.in_(keys))
        connection.execute(claimed.values(mark=mark, until=now + round(seconds * 1e6)))
    return dict.fromkeys(keys, mark)


def release(store: Store, marks: Mapping[int, int], *, published: bool) -> None:
    """A track that was marked or claimed anew meanwhile is to be published again."""
    mine = outbox.c.key.in_(marks) & outbox.c.mark.in_(set(marks.values())) & published
    with writing(store.engine) as connection:
        held = sa.select(outbox.c.key).where(outbox.c.key.in_(marks)).order_by(outbox.c.key)
        connection.execute(held.with_for_update())  # in one order of locks: no deadlock
        left = marks.keys() - set(connection.scalars(outbox.delete().where(mine).returning(outbox.c.key)))
        upsert(connection, outbox, [{"key": key, "mark": new_mark(), "until": 0} for key in left])


def republish(store: Store, ids: Collection[str] | None = None) -> None:
    """Have the matches of some tracks published again, or of all."""
    with writing(store.engine) as connection:
        if ids is None:
            connection.execute(outbox_state.update().values(after=0, everything=True))
        for page in pages(sorted(ids or ())):
            keys = connection.scalars(sa.select(tracks.c.key).where(tracks.c.id.in_(page)))
            mark_unpublished(connection, keys.all())


def resize(store: Store, size: Size) -> None:
    """Scores depend on the catalog's size, so at a new one all links are to be published again."""
    if published_size(store) != size:
        with writing(store.engine) as connection:
            connection.execute(outbox_state.update().values(**size._asdict(), after=0))


def published_size(store: Store) -> Size:
    with reading(store.engine) as connection:
        return Size(*connection.execute(sa.select(*outbox_state.c[Size._fields])).one())


def refill(store: Store) -> bool:
    """Mark the next tracks that are to be published again. Says whether there were any to look at."""
    under_way = sa.select(outbox_state).where(outbox_state.c.after.is_not(None))
    with reading(store.engine) as connection:
        if not connection.execute(under_way).first():
            return False
    with writing(store.engine) as connection:
        for state in connection.execute(under_way.with_for_update()).all():
            following = sa.select(tracks.c.key).where(tracks.c.key > state.after).order_by(tracks.c.key)
            keys = connection.scalars(following.limit(_SCANNED if not state.everything else _BATCH)).all()
            if not keys:
                connection.execute(outbox_state.update().values(after=None, everything=False))
                break
            connection.execute(outbox_state.update().values(after=keys[-1]))
            ends = (
                sa.select(end).where(end.between(keys[0], keys[-1])) for end in links.c["first", "second"]
            )
            mark_unpublished(
                connection, keys if state.everything else connection.scalars(sa.union(*ends)).all()
            )
    return True


def backlog(store: Store) -> int:
    """The tracks that are marked, and about as many as are still to be looked at."""
    last = sa.select(sa.func.coalesce(sa.func.max(tracks.c.key), 0) + 1).scalar_subquery()
    marked = sa.select(sa.func.count()).select_from(outbox).scalar_subquery()
    with reading(store.engine) as connection:
        return int(
            connection.scalars(sa.select(marked + sa.func.coalesce(last - outbox_state.c.after, 0))).one()
        )
