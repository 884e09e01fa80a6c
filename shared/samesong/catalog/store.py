"""The system of record: tracks and their descriptors, in SQLite or PostgreSQL."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import sqlalchemy as sa

from samesong._util.inputs import is_precomputed
from samesong.catalog.cache import DescriptorCache
from samesong.catalog.changes import AUDIO_FACTS, TRACK_FIELDS, Change, Effect, apply
from samesong.catalog.database import FORMAT_VERSION, PAGE, Location, open_engine, pages, reading, writing
from samesong.catalog.evidence import Size
from samesong.catalog.history import Moment
from samesong.catalog.schema import (
    checks,
    collections,
    contents,
    counters,
    descriptors,
    facets,
    history,
    tracks,
)
from samesong.catalog.selection import KNOWN, Selection, facet, is_looked_up
from samesong.errors import InputError, TrackNotFoundError
from samesong.features.descriptors import (
    EXTRACTED,
    SEARCHED,
    TONAL,
    TRANSCRIPT,
    VERSIONS,
    DescriptorSet,
    Features,
)
from samesong.features.soundness import is_sound
from samesong.features.transcript import heard_words
from samesong.types import AudioFacts, CatalogInfo, Track, TrackInfo

CACHE_BYTES = 64 << 20  # of tonal frames that were fetched from a server
_OWN = 7  # fields of a `Record` that come before its track
_OWNER = tracks.c.key == facets.c.key
_COUNTERS = sa.select(counters, history.c.mark).join(history, history.c.sequence == counters.c.sequence)
# Whether the links of a track, as it is now, have been looked for.
IS_CHECKED = sa.exists().where(checks.c.key == tracks.c.key, checks.c.sequence == tracks.c.sequence)
_CHECKED = sa.select(tracks.c.key).where(tracks.c.key.in_(sa.bindparam("keys", expanding=True)), IS_CHECKED)
_TONALS = (
    sa.select(descriptors.c.content, descriptors.c.data)
    .filter_by(name=TONAL, version=VERSIONS[TONAL])
    .where(descriptors.c.content.in_(sa.bindparam("value", expanding=True)))
    .execution_options(binary=True)
)
_DESCRIPTOR = sa.select(descriptors.c.data).filter_by(
    **{name: sa.bindparam(name) for name in ("content", "name", "version")}
)


class Counters(NamedTuple):
    identity: str
    sequence: int  # of the latest change
    size: Size
    importing: bool = False
    mark: int = 0

    @property
    def moment(self) -> Moment:
        return Moment(self.sequence, self.mark)


class Record(NamedTuple):
    """A track's row. `sets` holds the bytes of the descriptor sets asked for, where they are current."""

    key: int
    sequence: int
    revision: int
    removed: bool
    content: str | None
    stamp: str | None
    erasure: int | None
    track: Track
    sets: dict[str, bytes]


class Store:
    """Safe to share between threads. Faults of the database raise `CatalogError`.

    With a `scope`, it reads as if the catalog held only those collections. `whole` has none.
    """

    def __init__(self, location: Location, *, create: bool = False, cache_bytes: int = CACHE_BYTES) -> None:
        self.engine = open_engine(location, create=create)
        self.whole, self.scope = self, tuple[str, ...]()
        self._selects: dict[tuple[str, tuple[str, ...]], sa.Select[*tuple[Any, ...]]] = {}
        self._tonal = DescriptorCache(lambda contents: self._rows(_TONALS, value=contents), cache_bytes)

    def close(self) -> None:
        self.engine.dispose()

    def within(self, names: Sequence[str]) -> "Store":
        """With these collections as its scope, if there are any. It never widens."""
        if self.scope and not set(names) <= set(self.scope):
            raise self._no_such_collection(names, self.scope)
        view = copy(self)
        view.scope = tuple(names) or self.scope
        return view

    def visible(self, table: sa.FromClause = tracks) -> sa.ColumnElement[bool]:
        return table.c.collection.in_(self.scope) if self.scope else sa.true()

    def check(self, selection: Selection) -> None:
        """Raises `InputError` for a collection or a field that no track has, which is likely mistyped."""
        if selection.collections and not set(selection.collections) <= set(
            known := self.scope or self.sizes()
        ):
            raise self._no_such_collection(selection.collections, known)
        for name in dict(selection.where).keys() - KNOWN.keys():
            if not self._rows(
                sa.select(facets.c.key)
                .filter_by(name=name)
                .join(tracks, _OWNER)
                .where(self.visible())
                .limit(1)
            ):
                raise InputError(f"no track has a field {name[:40]!r}: `add --field` keeps a column as one")

    @staticmethod
    def _no_such_collection(names: Collection[str], known: Collection[str]) -> InputError:
        there = f"there are {', '.join(sorted(known)[:20])}" if known else "`add --collection` makes one"
        return InputError(f"there is no collection {min(set(names) - set(known))!r}: {there}")

    def sizes(self) -> dict[str, Size]:
        """Of each collection."""
        query = sa.select(collections).order_by(collections.c.name)
        rows = self._rows(query.where(collections.c.name.in_(self.scope)) if self.scope else query)
        return {name: Size(*size) for name, *size in rows}

    def collections(self) -> dict[str, int]:
        return {name: size.tracks for name, size in self.sizes().items() if size.tracks}

    def write(self, changes: Sequence[Change]) -> list[Effect]:
        """Apply all the changes or none, durably. One that is not newer than what is stored is ignored."""
        with writing(self.engine) as connection:
            return [effect for page in pages(changes) for effect in apply(connection, page)]

    def counters(self) -> Counters:
        identity, sequence, *size, _, awaited, mark = self._rows(_COUNTERS)[0]
        if self.scope:
            size = [sum(column) for column in zip((0, 0), *self.sizes().values(), strict=True)]
        return Counters(identity, sequence, Size(*size), awaited is not None, mark)

    def by_key(self, keys: Collection[int], sets: tuple[str, ...] = ()) -> list[Record]:
        """The live tracks among `keys`, in no set order."""
        if TONAL not in sets or self.engine.name == "sqlite":
            return self._records("key", sets, list(keys))
        records = self._records("key", tuple(name for name in sets if name != TONAL), list(keys))
        frames = self._tonal.get({record.content for record in records if record.content})
        for record in records:
            if record.content in frames and is_sound(TONAL, frames[record.content]):
                record.sets[TONAL] = frames[record.content]
        return records

    def with_removed(self, keys: Collection[int]) -> list[Record]:
        """The tracks and tombstones among `keys`, in no set order."""
        return self._records("any key", (), list(keys))

    def by_id(self, ids: Collection[str], sets: tuple[str, ...] = ()) -> list[Record]:
        """The live tracks among `ids`, in no set order."""
        return self._records("id", sets, list(ids))

    def by_content(self, hashes: Collection[str]) -> list[Record]:
        """The tracks that have any of these contents, in no set order."""
        return self._records("content", (), list(hashes))

    def file_stamps(self) -> Iterator[str]:
        """The stamp of every track whose id is its path."""
        named = sa.select(tracks.c.stamp).where(tracks.c.id == tracks.c.path, tracks.c.stamp.is_not(None))
        with reading(self.engine) as connection:
            yield from connection.scalars(named)

    def record(self, id: str, sets: tuple[str, ...] = ()) -> Record:
        for record in self.by_id([id], sets) if storable(id) else ():
            return record
        raise TrackNotFoundError(f"no track in the catalog has the id {id!r}")

    def changes(
        self, after: int, sets: tuple[str, ...] = (), shard: int = 0, shards: int = 1
    ) -> Iterator[list[Record]]:
        """Pages of a shard's tracks and tombstones that changed after a sequence number, oldest first."""
        while page := self._records("sequence", sets, after, shard=shard, shards=shards):
            yield page
            if len(page) < PAGE:
                return
            after = page[-1].sequence

    def ids(self) -> Iterator[str]:
        """The id of every live track, in the order of first arrival."""
        return (row.id for rows in self._paged(sa.select(tracks.c.key, tracks.c.id)) for row in rows)

    def select(self, selection: Selection) -> Iterator[Record]:
        """The tracks of a selection, in the order of first arrival."""
        self.check(selection)
        view, query, scanned = self.within(selection.collections), sa.select(tracks.c.key), []
        for name, values in selection.where:
            hashes = {facet(name, value) for value in values}
            if is_looked_up(name):
                having = sa.select(facets.c.key).filter_by(name=name)
                query = query.where(tracks.c.key.in_(having.where(facets.c.hash.in_(hashes))))
            else:
                column = tracks.c[KNOWN[name]]
                query = query.add_columns(column).where(column.is_not(None))
                scanned.append((name, hashes))

        def keys(rows: Sequence[sa.Row[*tuple[Any, ...]]]) -> list[int]:
            for at, (name, hashes) in enumerate(scanned, 1):
                rows = [row for row in rows if facet(name, str(row[at])) in hashes]
            return [row[0] for row in rows]

        found = (sorted(view.by_key(page)) for page in map(keys, view._paged(query)) if page)
        return (record for page in found for record in page if selection.holds(record.track))

    def sample(self, count: int) -> list[int]:
        """The keys of some tracks with audio. Hashes are in no order of age or kind."""
        first = (
            sa.select(sa.func.min(tracks.c.key))
            .where(tracks.c.content.is_not(None))
            .group_by(tracks.c.content)
        )
        return [key for (key,) in self._rows(first.order_by(tracks.c.content).limit(count))]

    def erased(self, ids: Sequence[str]) -> set[str]:
        query = sa.select(tracks.c.id).where(tracks.c.erasure.is_not(None))
        asked = pages(ids) if self._rows(query.limit(1)) else ()
        return {row.id for page in asked for row in self._rows(query.where(tracks.c.id.in_(page)))}

    def checked(self, keys: Collection[int]) -> set[int]:
        """Those whose links have been looked for since they last changed."""
        return {row.key for row in self._rows(_CHECKED, keys=list(keys))}

    def info(self, id: str) -> TrackInfo:
        record = self.record(id, (TRANSCRIPT,))
        audio = self._rows(
            sa.select(contents.c.duration, contents.c.warning).where(contents.c.hash == record.content)
        )
        duration, warning = audio[0] if audio else (None, None)
        words, checked = heard_words(record.sets), bool(self.checked([record.key]))
        return TrackInfo(record.track, "indexed", record.revision, duration, warning, words, checked)

    def facts(self, hashes: Collection[str]) -> dict[str, AudioFacts]:
        query = sa.select(*contents.c["hash", "duration", "codec", "bit_rate"]).where(
            contents.c.hash.in_(hashes)
        )
        return {hash: AudioFacts(*facts) for hash, *facts in self._rows(query)}

    def audio_of(self, id: str) -> tuple[str, str]:
        """The path and the content of a track's audio."""
        record = self.record(id)
        if not (record.content and record.track.path) or is_precomputed(record.track.path):
            raise InputError(f"{id!r} has no audio")
        return record.track.path, record.content

    def features(self, content: str) -> Features | None:
        """The stored features of this content, unless a current set is missing."""
        if self.scope and not self.by_content([content]):
            return None
        rows = self._rows(
            sa.select(contents, descriptors).join(descriptors).where(contents.c.hash == content)
        )
        current = (
            row for row in rows if VERSIONS.get(row.name) == row.version and is_sound(row.name, row.data)
        )
        sets = {row.name: DescriptorSet(row.name, row.version, row.frame_rate, row.data) for row in current}
        if not sets.keys() >= set(EXTRACTED):
            return None
        return Features(sets=sets, **{name: getattr(rows[0], name) for name in AUDIO_FACTS})

    def descriptor(self, content: str | None, name: str) -> bytes | None:
        """The bytes of one set, if it is stored and current."""
        rows = self._rows(_DESCRIPTOR, content=content, name=name, version=VERSIONS[name]) if content else ()
        return rows[0].data if rows and is_sound(name, rows[0].data) else None

    def outdated(self, sets: Sequence[str] = SEARCHED) -> list[str]:
        """The ids of tracks whose audio lacks a current version of any of the sets."""
        lacking = [~sa.exists().where(current_set(descriptors, name)) for name in sets]
        query = sa.select(tracks.c.id).where(tracks.c.content.is_not(None), self.visible(), sa.or_(*lacking))
        return [row.id for row in self._rows(query)]

    def summary(self) -> CatalogInfo:
        counted = sa.select(*(sa.func.count(tracks.c[name]) for name in ("title", "lyrics")))
        [(titles, lyrics)] = self._rows(counted.where(self.visible()))
        counts = *self.counters().size, titles, lyrics, len(self.outdated())
        return CatalogInfo(*counts, dict(sorted(VERSIONS.items())), FORMAT_VERSION, self.collections())

    def _paged(self, query: sa.Select[*tuple[Any, ...]]) -> Iterator[Sequence[sa.Row[*tuple[Any, ...]]]]:
        """The live tracks' rows, in order of `key`."""
        page, last = query.where(~tracks.c.removed, self.visible()).order_by(tracks.c.key).limit(PAGE), 0
        while rows := self._rows(page.where(tracks.c.key > last)):
            yield rows
            last = rows[-1].key

    def _rows(
        self, statement: sa.Select[*tuple[Any, ...]], **parameters: object
    ) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        with reading(self.engine) as connection:
            return connection.execute(statement, parameters).all()

    def _records(self, by: str, sets: tuple[str, ...], value: object, **parameters: int) -> list[Record]:
        if (by, sets) not in self._selects:
            self._selects[by, sets] = _select(by, sets)
        start, end = _OWN, _OWN + len(TRACK_FIELDS)
        records = [
            Record._make(
                (
                    *row[:start],
                    Track(*row[start : end - 1], row[end - 1] or {}),  # type: ignore[call-arg]
                    {
                        name: data
                        for name, data in zip(sets, row[end:], strict=True)
                        if data is not None and is_sound(name, data)
                    },
                )
            )
            for row in self._rows(self._selects[by, sets], value=value, **parameters)
        ]
        return [one for one in records if one.track.collection in self.scope] if self.scope else records


def storable(text: str) -> bool:
    """Databases refuse NUL and lone surrogates even in a search."""
    return "\0" not in text and text.encode(errors="replace").decode() == text


def current_set(table: sa.FromClause, name: str) -> sa.ColumnElement[bool]:
    return sa.and_(
        table.c.content == tracks.c.content, table.c.name == name, table.c.version == VERSIONS[name]
    )


def _select(by: str, sets: tuple[str, ...]) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(*(tracks.c[name] for name in (*Record._fields[:_OWN], *TRACK_FIELDS))).select_from(
        tracks
    )
    for name in sets:
        table = descriptors.alias(name)
        query = query.outerjoin(table, current_set(table, name)).add_columns(table.c.data)
    query = query.execution_options(binary=True)
    if by == "sequence":
        query = query.where(tracks.c.key % sa.bindparam("shards") == sa.bindparam("shard"))
        return query.where(tracks.c.sequence > sa.bindparam("value")).order_by(tracks.c.sequence).limit(PAGE)
    query = query.where(tracks.c[by.removeprefix("any ")].in_(sa.bindparam("value", expanding=True)))
    return query if by.startswith("any ") else query.where(~tracks.c.removed)
