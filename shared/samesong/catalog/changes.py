"""Changes to a catalog, and how one transaction applies them."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

import sqlalchemy as sa

from samesong.catalog.schema import contents, counters, decisions, descriptors, tracks
from samesong.catalog.staleness import outdate_checks, outdate_groups
from samesong.catalog.upsert import upsert
from samesong.errors import CatalogError
from samesong.features.descriptors import DERIVED, QUALITY, DescriptorSet, Features
from samesong.types import Track

TRACK_FIELDS = tuple(field.name for field in fields(Track))
AUDIO_FACTS = ("duration", "warning", "codec", "bit_rate")  # of `Features`

# "stale": a change at least as new is stored. "absent": there was no such track to remove.
Effect = Literal["added", "updated", "unchanged", "removed", "absent", "stale"]


@dataclass(frozen=True, slots=True)
class Audio:
    """A track's audio. `features` may be None where the catalog has those of `content` already.

    `stamp` is a local file's size, times and drive. They spare hashing it again, and tell when it is gone.
    """

    content: str
    features: Features | None = None
    stamp: str | None = None


@dataclass(frozen=True, slots=True)
class Put:
    """Add a track, or replace it whole. Without a revision, the change is the newest."""

    track: Track
    revision: int | None = None
    audio: Audio | None = None

    @property
    def id(self) -> str:
        return self.track.id


@dataclass(frozen=True, slots=True)
class Remove:
    id: str
    revision: int | None = None


Change = Put | Remove


def new_revision(after: int = 0) -> int:
    """Microseconds since the epoch, so that writers who never meet agree on what is newer."""
    return max(time.time_ns() // 1000, after + 1)


def apply(connection: sa.Connection, changes: Sequence[Change]) -> list[Effect]:
    """Apply changes in order, within the caller's transaction."""
    counter = connection.execute(sa.select(counters).with_for_update()).one()
    found = connection.execute(sa.select(tracks).where(tracks.c.id.in_({change.id for change in changes})))
    before = {row["id"]: dict(row) for row in found.mappings()}
    after: dict[str, dict[str, Any]] = {}
    touched = {row["content"] for row in before.values()}
    renewed: set[str] = set()
    measured: set[str] = set()
    sequence = counter.sequence
    effects: list[Effect] = []
    for change in changes:
        old = after.get(change.id) or before.get(change.id)
        if old and change.revision is not None and change.revision <= old["revision"]:
            effects.append("stale")
            continue
        row = _row(change)
        fresh = _store_features(connection, change.audio) if isinstance(change, Put) else set()
        extracted = bool(fresh - {QUALITY, *DERIVED})  # something that links are made from
        touched.add(row["content"])
        if fresh:
            (renewed if extracted else measured).add(row["content"])
        effect = _effect(old, row, bool(fresh))
        effects.append(effect)
        if effect == "absent" and change.revision is None:
            continue  # only a removal that may have overtaken its track needs a tombstone
        row["revision"] = change.revision or new_revision(old["revision"] if old else 0)
        # Where the audio lies is nothing to the indexes or the links.
        if old and not extracted and _effect(old, row | {"path": old["path"]}, False) == "unchanged":
            row["sequence"] = old["sequence"]
            if change.revision is None and (row["path"], row["stamp"]) == (old["path"], old["stamp"]):
                continue
        else:
            row["sequence"] = sequence = sequence + 1
        after[change.id] = row

    if inserts := [row for id, row in after.items() if id not in before]:
        connection.execute(tracks.insert(), inserts)
    if updates := [{**row, "stored": before[id]["key"]} for id, row in after.items() if id in before]:
        connection.execute(tracks.update().where(tracks.c.key == sa.bindparam("stored")), updates)
    # Other tracks with the same audio share its new descriptors, and the indexes must hear of them too.
    sharing = sa.select(tracks.c.key).where(
        tracks.c.content.in_(renewed), tracks.c.sequence <= counter.sequence
    )
    shared = connection.scalars(sharing).all() if renewed else ()
    for key in shared:
        sequence += 1
        connection.execute(tracks.update().where(tracks.c.key == key).values(sequence=sequence))
    if measured:
        outdate_groups(
            connection,
            connection.scalars(sa.select(tracks.c.key).where(tracks.c.content.in_(measured))).all(),
        )
    outdate_checks(connection, [row["stored"] for row in updates if row["removed"]])
    outdate_groups(connection, [*shared, *(row["stored"] for row in updates)])
    drop_unused(connection, touched)
    size = counter.tracks + effects.count("added") - effects.count("removed")
    heard = counter.with_audio + sum(
        bool(row["content"]) - bool(id in before and before[id]["content"]) for id, row in after.items()
    )
    connection.execute(counters.update().values(sequence=sequence, tracks=size, with_audio=heard))
    return effects


def _row(change: Change) -> dict[str, Any]:
    track, audio = (change.track, change.audio) if isinstance(change, Put) else (Track(change.id), None)
    return {
        **{name: getattr(track, name) for name in TRACK_FIELDS},
        "removed": isinstance(change, Remove),
        "content": audio.content if audio else None,
        "stamp": audio.stamp if audio else None,
    }


def _effect(old: dict[str, Any] | None, new: dict[str, Any], extracted: bool) -> Effect:
    if old is None or old["removed"]:
        return "absent" if new["removed"] else "added"
    if new["removed"]:
        return "removed"
    same = all(old[name] == new[name] for name in (*TRACK_FIELDS, "content"))
    return "unchanged" if same and not extracted else "updated"


def _store_features(connection: sa.Connection, audio: Audio | None) -> set[str]:
    """Store the sets that are missing or differ, and name them."""
    if audio is None:
        return set()
    mine = descriptors.c.content == audio.content
    held = connection.execute(
        sa.select(descriptors.c.name, descriptors.c.version, descriptors.c.data).where(mine)
    )
    stored = {(name, version): data for name, version, data in held}
    features = audio.features
    if features is None:
        if not stored:
            raise CatalogError("the track's audio left the catalog while it was being added: add it again")
        return set()
    fresh = [one for one in features.sets.values() if stored.get((one.name, one.version)) != one.data]
    if not fresh:
        return set()
    facts = {name: getattr(features, name) for name in AUDIO_FACTS}
    upsert(connection, contents, [{"hash": audio.content, **facts}])
    upsert(connection, descriptors, descriptor_rows(audio.content, fresh))
    return {one.name for one in fresh}


def descriptor_rows(content: str, sets: Iterable[DescriptorSet]) -> list[dict[str, Any]]:
    return [{"content": content, **asdict(one)} for one in sets]


def drop_unused(connection: sa.Connection, hashes: Iterable[str | None]) -> None:
    """Drop the features that no track or decision refers to any more."""
    if named := set(hashes) - {None}:
        users = (tracks.c.content, decisions.c.first_content, decisions.c.second_content)
        unused = (~sa.exists().where(user == contents.c.hash) for user in users)
        connection.execute(contents.delete().where(contents.c.hash.in_(named), *unused))
