"""Where the latest change to each track stands, for changes that travel through a queue.

A change that is queued or has failed leaves the track's row alone, so the earlier version stays searchable.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from samesong.catalog.changes import Change, Effect, apply
from samesong.catalog.database import reading, writing
from samesong.catalog.schema import contents, metadata, tracks
from samesong.catalog.store import Store
from samesong.catalog.upsert import upsert
from samesong.types import State, Track, TrackInfo

submissions = sa.Table(
    "submissions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("result", sa.Text, nullable=False),  # "queued", "failed" or an Effect
    sa.Column("reason", sa.Text),
)


class Status(NamedTuple):
    """`message` says why the change failed, or warns about the audio."""

    id: str
    revision: int
    state: State
    effect: Effect | None = None
    message: str | None = None


class Version(NamedTuple):
    """A track or a tombstone, as the catalog holds it."""

    id: str
    revision: int
    sequence: int
    removed: bool


_ID, _REVISION = sa.bindparam("id", type_=sa.Text), sa.bindparam("revision", type_=sa.BigInteger)
_SETTLED = sa.select(
    sa.exists().where(tracks.c.id == _ID, tracks.c.revision >= _REVISION)
    | sa.exists().where(
        submissions.c.id == _ID, submissions.c.revision == _REVISION, submissions.c.result == "failed"
    )
)
_VERSIONS = (
    sa.select(*(tracks.c[name] for name in Version._fields))
    .where(tracks.c.id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(tracks.c.sequence)
)


class Submissions:
    def __init__(self, store: Store) -> None:
        self._store = store

    def queue(self, revisions: Sequence[tuple[str, int]]) -> None:
        """Note changes that were accepted, as (id, revision). A worker may have finished them already."""
        with writing(self._store.engine) as connection:
            _note(connection, [(id, revision, "queued", None) for id, revision in revisions], over=())

    def retry(self, id: str, revision: int) -> None:
        """Put a failed change back among the queued."""
        with writing(self._store.engine) as connection:
            _note(connection, [(id, revision, "queued", None)], over=("failed",))

    def fail(self, failures: Sequence[tuple[str, int, str]]) -> None:
        """Note changes that cannot be applied, as (id, revision, reason)."""
        with writing(self._store.engine) as connection:
            rows = [(id, revision, "failed", reason) for id, revision, reason in failures]
            _note(connection, rows, over=("queued",))

    def apply(self, changes: Sequence[Change]) -> None:
        """Apply changes that carry revisions, and note their effects, in one transaction."""
        with writing(self._store.engine) as connection:
            effects = zip(changes, apply(connection, changes), strict=True)
            rows = [(c.id, c.revision or 0, effect, None) for c, effect in effects if effect != "stale"]
            _note(connection, rows, over=("queued", "failed"))

    def settled(self, id: str, revision: int) -> bool:
        """Whether this change has been applied, has been overtaken or has failed."""
        with reading(self._store.engine) as connection:
            return bool(connection.scalar(_SETTLED, {"id": id, "revision": revision}))

    def versions(self, ids: Collection[str]) -> list[Version]:
        with reading(self._store.engine) as connection:
            return [Version(*row) for row in connection.execute(_VERSIONS, {"ids": list(ids)})]

    def statuses(self, ids: Collection[str]) -> dict[str, Status]:
        """The status of each id that the catalog has heard of."""
        held = sa.select(tracks.c.id, tracks.c.revision, tracks.c.removed, contents.c.warning)
        with reading(self._store.engine) as connection:
            # In this order, a change that finishes between the two reads still shows as queued.
            noted = connection.execute(sa.select(submissions).where(submissions.c.id.in_(ids))).all()
            stored = connection.execute(held.outerjoin(contents).where(tracks.c.id.in_(ids))).all()
        found = {
            id: Status(id, revision, "removed" if removed else "indexed", None, warning)
            for id, revision, removed, warning in stored
        }
        for id, revision, result, reason in noted:
            if id in found and revision < found[id].revision:
                continue
            if result in ("queued", "failed"):
                found[id] = Status(id, revision, result, None, reason)
            elif id in found:
                found[id] = found[id]._replace(effect=result)
        return found

    def info(self, id: str) -> TrackInfo:
        """The state of a track's latest change, with the version that is searchable, if there is one."""
        status = self.statuses([id]).get(id)
        if status is None or status.state == "indexed":
            return self._store.info(id)
        held = self._store.info(id) if self._store.by_id([id]) else TrackInfo(Track(id), status.state, 0)
        return TrackInfo(held.track, status.state, status.revision, held.duration, status.message)


def _note(
    connection: sa.Connection, rows: Sequence[tuple[str, int, str, str | None]], over: tuple[str, ...]
) -> None:
    """A row replaces that of an older revision, and that of its own if the stored result is among `over`."""
    latest = {row[0]: row for row in sorted(rows, key=lambda row: row[1])}
    old = submissions.c
    upsert(
        connection,
        submissions,
        [dict(zip(old.keys(), row, strict=True)) for row in latest.values()],
        lambda new: sa.or_(
            new.revision > old.revision,
            *((new.revision == old.revision) & (old.result == one) for one in over),
        ),
    )
