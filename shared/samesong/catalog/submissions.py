"""Where the latest change to each track stands, for changes that travel through a queue.

A change that is queued or has failed leaves the track's row alone, so the earlier version stays searchable.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from samesong.catalog.changes import REFUSALS, Audio, Change, Effect, Put, apply
from samesong.catalog.database import pages, reading, writing
from samesong.catalog.schema import contents, metadata, tracks
from samesong.catalog.store import IS_CHECKED, Store
from samesong.catalog.uploads import discard
from samesong.catalog.upsert import upsert
from samesong.types import State, Track, TrackInfo

submissions = sa.Table(
    "submissions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("result", sa.Text, nullable=False),  # "queued", "failed" or an Effect
    sa.Column("reason", sa.Text),
    sa.Column("collection", sa.Text),  # that the change was for
)


class Status(NamedTuple):
    """`message` says why the change failed, or warns about the audio. `row` is the stored track's, if any."""

    id: str
    revision: int
    state: State
    effect: Effect | None = None
    message: str | None = None
    collection: str | None = None
    row: Mapping[str, Any] | None = None

    @property
    def checked(self) -> bool:
        return self.state == "indexed" and bool(self.row and self.row["checked"])


class Note(NamedTuple):
    """A row of `submissions`."""

    id: str
    revision: int
    result: str
    reason: str | None = None
    collection: str | None = None

    @classmethod
    def of(cls, change: Change, result: str, reason: str | None = None) -> "Note":
        collection = change.track.collection if isinstance(change, Put) else None
        return cls(
            change.id, change.revision or 0, result, reason, collection or next(iter(change.within), None)
        )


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

    def queue(self, changes: Sequence[Change]) -> None:
        """Note changes that were accepted. A worker may have finished them already."""
        with writing(self._store.engine) as connection:
            _note(connection, [Note.of(change, "queued") for change in changes], over=())

    def retry(self, change: Change) -> None:
        """Put a failed change back among the queued."""
        with writing(self._store.engine) as connection:
            _note(connection, [Note.of(change, "queued")], over=("failed",))

    def fail(self, failures: Sequence[tuple[Change, str]]) -> None:
        """Note changes that cannot be applied, each with its reason."""
        with writing(self._store.engine) as connection:
            _note(connection, [Note.of(change, "failed", reason) for change, reason in failures], ("queued",))
            puts = (change for change, _ in failures if isinstance(change, Put))
            discard(connection, [(put.track.path, put.id, put.revision or 0) for put in puts])

    def apply(self, changes: Sequence[Change], renewals: Sequence[Audio] = ()) -> list[Effect]:
        """Apply changes that carry revisions, and note the effects of those that have one, all at once."""
        with writing(self._store.engine) as connection:
            effects = apply(connection, changes, renewals)
            done = (one for one in zip(changes, effects, strict=True) if one[1] not in ("stale", *REFUSALS))
            _note(connection, [Note.of(*one) for one in done], over=("queued", "failed"))
        return effects

    def known(self, ids: Sequence[str]) -> set[str]:
        """Those that ever had a change in a queue."""
        noted = sa.select(submissions.c.id)
        with reading(self._store.engine) as connection:
            return {
                id
                for page in pages(ids)
                for id in connection.scalars(noted.where(submissions.c.id.in_(page)))
            }

    def settled(self, id: str, revision: int) -> bool:
        """Whether this change has been applied, has been overtaken or has failed."""
        with reading(self._store.engine) as connection:
            return bool(connection.scalar(_SETTLED, {"id": id, "revision": revision}))

    def versions(self, ids: Collection[str]) -> list[Version]:
        with reading(self._store.engine) as connection:
            return [Version(*row) for row in connection.execute(_VERSIONS, {"ids": list(ids)})]

    def statuses(self, ids: Collection[str]) -> dict[str, Status]:
        """The status of each id that the catalog has heard of, within its scope."""
        held = sa.select(
            *tracks.c["id", "revision", "removed", "erasure", "collection", "path"],
            contents.c.warning,
            IS_CHECKED.label("checked"),
        )
        with reading(self._store.engine) as connection:
            # In this order, a change that finishes between the two reads still shows as queued.
            noted = connection.execute(sa.select(submissions).where(submissions.c.id.in_(ids))).all()
            stored = connection.execute(held.outerjoin(contents).where(tracks.c.id.in_(ids))).all()
        found = {
            one.id: Status(
                one.id, one.revision, _state(one), None, one.warning, one.collection, one._asdict()
            )
            for one in stored
        }
        for id, revision, result, reason, collection in noted:
            old = found.get(id, Status(id, 0, "removed"))
            if result == "failed" and old.state in ("erasing", "erased"):
                found[id] = old._replace(revision=max(revision, old.revision), message=reason)
            elif revision >= old.revision and result in ("queued", "failed"):
                owner = old.collection if old.state == "indexed" else collection or old.collection
                found[id] = Status(id, revision, result, None, reason, owner, old.row)
            elif revision >= old.revision and id in found:
                found[id] = old._replace(effect=result)
        scope = self._store.scope
        return {id: one for id, one in found.items() if not scope or one.collection in scope}

    def info(self, id: str) -> TrackInfo:
        """The state of a track's latest change, with the version that is searchable, if there is one."""
        status = self.statuses([id]).get(id)
        if status is None or status.state == "indexed":
            return self._store.info(id)
        held = self._store.info(id) if self._store.by_id([id]) else TrackInfo(Track(id), status.state, 0)
        return TrackInfo(held.track, status.state, status.revision, held.duration, status.message)


def _state(row: Any) -> State:
    if row.erasure is None:
        return "removed" if row.removed else "indexed"
    return "erasing" if row.erasure else "erased"


def _note(connection: sa.Connection, notes: Sequence[Note], over: tuple[str, ...]) -> None:
    """A note replaces that of an older revision, and that of its own if the stored result is among `over`."""
    latest = {note.id: note for note in sorted(notes, key=lambda note: note.revision)}
    old = submissions.c
    upsert(
        connection,
        submissions,
        [note._asdict() for note in latest.values()],
        lambda new: sa.or_(
            new.revision > old.revision,
            *((new.revision == old.revision) & (old.result == one) for one in over),
        ),
    )
