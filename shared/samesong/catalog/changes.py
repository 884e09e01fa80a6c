"""Changes to a catalog, and how one transaction applies them."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

import sqlalchemy as sa

from samesong.catalog.schema import contents, counters, decisions, descriptors, links, reviews, tracks
from samesong.catalog.selection import field_name
from samesong.catalog.staleness import (
    carry_links,
    decided_since,
    new_mark,
    outdate_checks,
    outdate_groups,
    outdate_queue,
)
from samesong.catalog.tallies import tally
from samesong.catalog.uploads import discard
from samesong.catalog.upsert import insert_into, upsert
from samesong.errors import ERASED, CatalogError
from samesong.features.descriptors import DERIVED, QUALITY, DescriptorSet, Features
from samesong.types import Track

TRACK_FIELDS = tuple(field.name for field in fields(Track))
AUDIO_FACTS = ("duration", "warning", "codec", "bit_rate")  # of `Features`
UNFINISHED_IMPORT = "the import into this catalog is not finished: run `samesong import` again"
_COMPARED = ("title", "artist", "composer", "lyrics", "content", "removed")  # all that a link is made from
_UNCOMPARED = {QUALITY, *DERIVED}  # the descriptor sets that it is not

# "stale": a change at least as new is stored. "absent": there was no such track to remove.
Effect = Literal["added", "updated", "unchanged", "removed", "absent", "stale", "unknown", "erased", "denied"]
REFUSALS: Mapping[str, str] = {
    "unknown": "no track has this id, so there is nothing to patch",
    "erased": ERASED,
    "denied": "this id is not free for the token's collections",
}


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
    """Add a track, or replace it. Without a revision, the change is the newest.

    A track that names no audio or no collection keeps its own, and a `patch` keeps all that it leaves out.
    Only `restore` brings back an erased track. `within` holds the collections that the writer is limited to.
    """

    track: Track
    revision: int | None = None
    audio: Audio | None = None
    patch: bool = False
    restore: bool = False
    within: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.track.id


@dataclass(frozen=True, slots=True)
class Remove:
    """To `erase` also drops the track's decisions, and keeps it from being added again."""

    id: str
    revision: int | None = None
    erase: bool = False
    within: tuple[str, ...] = ()


Change = Put | Remove


def new_revision(after: int = 0) -> int:
    """Microseconds since the epoch, so that writers who never meet agree on what is newer."""
    return max(time.time_ns() // 1000, after + 1)


def apply(
    connection: sa.Connection, changes: Sequence[Change], renewals: Sequence[Audio] = ()
) -> list[Effect]:
    """Apply changes in order, within the caller's transaction. `renewals` bring only new descriptors."""
    new = _store_new(connection, [change.audio for change in changes if isinstance(change, Put)])
    counter = connection.execute(sa.select(counters).with_for_update()).one()
    if counter.awaited is not None:
        raise CatalogError(UNFINISHED_IMPORT)
    found = connection.execute(sa.select(tracks).where(tracks.c.id.in_({change.id for change in changes})))
    before = {row["id"]: dict(row) for row in found.mappings()}
    after: dict[str, dict[str, Any]] = {}
    touched = {row["content"] for row in before.values()} | new.keys()
    renewed: set[str] = set()
    measured: set[str] = set()
    unused: list[tuple[str | None, str, int]] = []  # paths
    sequence = counter.sequence
    effects: list[Effect] = []

    def keep(audio: Audio | None) -> set[str]:
        if audio and audio.content in new and audio.features in (None, new[audio.content]):
            fresh = set() if audio.content in renewed else set(new[audio.content].sets)
        else:
            fresh = _store_features(connection, audio)
        if audio and fresh:
            touched.add(audio.content)
            (renewed if fresh - _UNCOMPARED else measured).add(audio.content)
        return fresh

    for audio in renewals:
        keep(audio)
    for change in changes:
        old = after.get(change.id) or before.get(change.id)
        if refused := refusal(change, old):
            effects.append(refused)
            unused += [(change.track.path, change.id, 0)] if isinstance(change, Put) else []
            continue
        row = _put_row(change, old) if isinstance(change, Put) else _tombstone(change, old)
        fresh = keep(change.audio if isinstance(change, Put) else None)
        extracted = bool(fresh - _UNCOMPARED)
        touched.add(row["content"])
        erases = isinstance(change, Remove) and change.erase
        effects.append("removed" if erases and old else _effect(old, row, bool(fresh)))
        if effects[-1] == "absent" and change.revision is None:
            continue  # only a removal that may have overtaken its track needs a tombstone
        row["revision"] = change.revision or new_revision(old["revision"] if old else 0)
        unused += [(old["path"], change.id, 0)] if old and old["path"] != row["path"] else []
        # Where the audio lies is nothing to the indexes or the links.
        if old and not extracted and _effect(old, row | {"path": old["path"]}, False) == "unchanged":
            row["sequence"] = old["sequence"]
            if change.revision is None and (row["path"], row["stamp"]) == (old["path"], old["stamp"]):
                continue
        else:
            row["sequence"] = sequence = sequence + 1
        after[change.id] = row

    replaced = [(before[id], row) for id, row in after.items() if id in before]
    if inserts := [row for id, row in after.items() if id not in before]:
        connection.execute(tracks.insert(), inserts)
    if updates := [{**row, "stored": old["key"]} for old, row in replaced]:
        connection.execute(tracks.update().where(tracks.c.key == sa.bindparam("stored")), updates)
    relabelled = [
        (old["key"], old["sequence"], row["sequence"])
        for old, row in replaced
        if row["content"] not in renewed and all(old[name] == row[name] for name in _COMPARED)
    ]
    carry_links(connection, relabelled)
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
    outdate_groups(
        connection,
        [*shared, *(row["stored"] for row in updates)],
        decided_since(connection, counter.sequence),
    )
    outdate_queue(connection, [old["key"] for old, row in replaced if old["sequence"] != row["sequence"]])
    touched |= _forget(connection, [old for old, row in replaced if row["erasure"]])
    drop_unused(connection, touched)
    discard(connection, unused)
    tally(connection, [old for old, _ in replaced], list(after.values()), sequence)
    return effects


def refusal(change: Change, old: Mapping[str, Any] | None) -> Effect | None:
    """Why a change does not apply to the stored row, if it does not."""
    if old and change.revision is not None and change.revision <= old["revision"]:
        return "stale"
    is_live, is_erased = bool(old and not old["removed"]), bool(old and old["erasure"] is not None)
    is_taken = is_live or is_erased or isinstance(change, Remove)
    if change.within and old and is_taken and old["collection"] not in change.within:
        return "denied"
    if isinstance(change, Remove):
        return None
    if is_erased and not change.restore:
        return "erased"
    return "unknown" if change.patch and not (is_live or change.track.path) else None


def _put_row(put: Put, old: Mapping[str, Any] | None) -> dict[str, Any]:
    row: dict[str, Any] = {"removed": False, "erasure": None}
    row |= {name: getattr(put.track, name) for name in TRACK_FIELDS}
    row |= {name: getattr(put.audio, name, None) for name in ("content", "stamp")}
    if old and not old["removed"]:
        kept = (
            *(TRACK_FIELDS if put.patch else ["collection"]),
            *(() if put.audio else ("path", "content", "stamp")),
        )
        row |= {name: old[name] for name in kept if row[name] is None}
        if put.patch:
            given = set(map(field_name, put.track.fields))
            own = {
                name: text for name, text in (old["fields"] or {}).items() if field_name(name) not in given
            }
            row["fields"] = sorted((own | dict(put.track.fields)).items())
    collection = row["collection"] or next(iter(put.within), None)
    return row | {"fields": dict(row["fields"]) or None, "collection": collection}


def _tombstone(remove: Remove, old: Mapping[str, Any] | None) -> dict[str, Any]:
    return dict.fromkeys((*TRACK_FIELDS, "content", "stamp")) | {
        "id": remove.id,
        "removed": True,
        "collection": old["collection"] if old else next(iter(remove.within), None),
        "erasure": new_mark() if remove.erase else old and old["erasure"],
    }


def _forget(connection: sa.Connection, erased: Sequence[Mapping[str, Any]]) -> set[str | None]:
    """Drop the links and reviews of these tracks, and name the contents that decisions held on to."""
    if not erased:
        return set()
    keys, ids = ([row[name] for row in erased] for name in ("key", "id"))
    connection.execute(links.delete().where(links.c.first.in_(keys) | links.c.second.in_(keys)))
    connection.execute(reviews.delete().where(reviews.c.first.in_(ids) | reviews.c.second.in_(ids)))
    about = decisions.delete().where(decisions.c.first.in_(ids) | decisions.c.second.in_(ids))
    held = connection.execute(about.returning(decisions.c.first_content, decisions.c.second_content))
    return {content for pair in held for content in pair}


def _effect(old: dict[str, Any] | None, new: dict[str, Any], extracted: bool) -> Effect:
    if old is None or old["removed"]:
        return "absent" if new["removed"] else "added"
    if new["removed"]:
        return "removed"
    same = all(old[name] == new[name] for name in (*TRACK_FIELDS, "content"))
    return "unchanged" if same and not extracted else "updated"


def _store_new(connection: sa.Connection, audio: Sequence[Audio | None]) -> dict[str, Features]:
    """Store the features of contents that are new. No other writer sees them yet, so none need wait."""
    given = {one.content: one.features for one in reversed(audio) if one and one.features}
    rows = [
        {"hash": hash, **{name: getattr(given[hash], name) for name in AUDIO_FACTS}} for hash in sorted(given)
    ]
    insert = insert_into(connection, contents).on_conflict_do_nothing().returning(contents.c.hash)
    new = {hash: given[hash] for hash in connection.scalars(insert, rows)} if rows else {}
    if sets := [
        row for hash, features in new.items() for row in descriptor_rows(hash, features.sets.values())
    ]:
        connection.execute(descriptors.insert(), sets)
    return new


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
