"""Copies a whole catalog as a series of blocks, each of which says where the next one starts.

A block is the length of its head, its head as JSON, and then the bytes of its descriptors. The tables go in
the order of `_TABLES`. The tracks come last, in the order of their changes, so one that changes meanwhile
comes again: a catalog that is in use is copied as it stands at the end.
"""

import json
import secrets
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import sqlalchemy as sa

from samesong.catalog import schema
from samesong.catalog.changes import drop_unused
from samesong.catalog.database import FORMAT_VERSION, PAGE, pages, reading, writing
from samesong.catalog.row_checks import check_keys, check_rows
from samesong.catalog.schema import contents, counters, descriptors, tracks
from samesong.catalog.staleness import mark_ungrouped
from samesong.catalog.store import Store
from samesong.catalog.tallies import tally
from samesong.errors import CatalogError, InputError

MAX_BLOCK_BYTES = 250 << 20
_BLOCK_BYTES = 8 << 20  # of descriptors, unless one row has more
_ROWS = 1000  # of the tables that name audio
_LENGTH = struct.Struct("<I")
# A check that is copied has its links in the copy too, since they were stored before it.
_TABLES = {
    table.name: table
    for table in (schema.checks, schema.links, schema.memberships, schema.reviews, schema.decisions, tracks)
}
_AUDIO = {"tracks": ("content",), "decisions": ("first_content", "second_content")}

Head = dict[str, Any]
Row = dict[str, Any]


def export_block(store: Store, cursor: str) -> bytes:
    """The first block, for an empty cursor, or else the one after the block that gave it."""
    with reading(store.engine) as connection, _understood("the export cannot be resumed"):
        counter = connection.execute(sa.select(counters)).one()
        if counter.awaited is not None:
            raise InputError("the catalog's own import is not finished")
        if not cursor:
            place = {
                "export": secrets.token_hex(16),
                "catalog": counter.identity,
                "sequence": counter.sequence,
                "number": 0,
            }
            place |= {"table": next(iter(_TABLES)), "after": None, "done": 0, "total": counter.tracks}
            return _packed({"format": FORMAT_VERSION, "place": place, "rows": []})
        place = json.loads(cursor)
        if place["catalog"] != counter.identity or place["sequence"] > counter.sequence:
            raise InputError("the unfinished export is of another catalog, or of a later state of this one")
        table, names = _TABLES[place["table"]], list(_TABLES)
        order = [tracks.c.sequence] if table is tracks else list(table.primary_key)
        query = sa.select(table).order_by(*order).limit(_ROWS if table.name in _AUDIO else PAGE)
        query = query.where(sa.tuple_(*order) > sa.tuple_(*place["after"])) if place["after"] else query
        rows = _fitting(connection, table.name, [row._asdict() for row in connection.execute(query)])
        head: Head = {"table": table.name, "place": place | {"number": place["number"] + 1}}
        if rows:
            head["place"]["after"] = [rows[-1][column.name] for column in order]
        elif table is not tracks:
            head["place"] |= {"table": names[names.index(table.name) + 1], "after": None}
        else:
            head["end"] = True
        audio, data = _audio(connection, set(_contents(table.name, rows)))
    # A row whose audio has just gone has changed, and a track will then come again.
    rows = [row for row in rows if audio.keys() >= set(_contents(table.name, [row]))]
    head["place"]["done"] += sum(not row["removed"] for row in rows) if table is tracks else 0
    return _packed(head | {"rows": rows, "audio": list(audio.values())}, data)


def import_block(store: Store, block: bytes) -> int | None:
    """Store the block if it is the next. Gives the number of the one to send next, or None after the last."""
    head, data = unpacked(block)
    with _understood("the export is not valid"), writing(store.engine) as connection:
        counter, place = connection.execute(sa.select(counters).with_for_update()).one(), head["place"]
        if not isinstance(place["export"], str) or not place["export"].isalnum():
            raise ValueError("it has no name")
        if counter.source != place["export"]:
            if counter.sequence or counter.source or place["number"]:
                raise InputError("the catalog is not empty: import into a new one")
            if head["format"] > FORMAT_VERSION:
                raise InputError(
                    f"the export is in format {head['format']}, which is newer: upgrade samesong"
                )
            connection.execute(counters.update().values(source=place["export"], awaited=1))
            return 1
        if counter.awaited != place["number"]:
            return None if counter.awaited is None else int(counter.awaited)
        if head["table"] == tracks.name:
            check_keys(head["rows"], place["total"])
        try:
            _store(connection, _TABLES[head["table"]], head["rows"], head["audio"], data)
        except (sa.exc.IntegrityError, sa.exc.DataError) as error:
            raise ValueError(str(error.orig).partition("\n")[0]) from error
        if "end" in head:
            _finish(connection)
        awaited = None if "end" in head else int(counter.awaited) + 1
        connection.execute(counters.update().values(awaited=awaited))
    return awaited


def unpacked(block: bytes) -> tuple[Head, memoryview]:
    with _understood("the export is not valid"):
        end = _LENGTH.size + _LENGTH.unpack_from(block)[0]
        head = dict(json.loads(block[_LENGTH.size : end]))
        head["place"] |= {name: int(head["place"][name]) for name in ("number", "done", "total")}
        return head, memoryview(block)[end:]


def _packed(head: Head, data: Sequence[bytes] = ()) -> bytes:
    text = json.dumps(head, separators=(",", ":")).encode()
    if len(text) + sum(map(len, data)) > MAX_BLOCK_BYTES:
        raise CatalogError(f"a track has more than {MAX_BLOCK_BYTES >> 20} MiB of descriptors")
    return b"".join([_LENGTH.pack(len(text)), text, *data])


@contextmanager
def _understood(fault: str) -> Iterator[None]:
    try:
        yield
    except (
        LookupError,
        AttributeError,
        TypeError,
        ValueError,
        OverflowError,
        RecursionError,
        struct.error,
    ) as error:
        raise InputError(f"{fault}: {error!r:.200}") from error


def _contents(table: str, rows: Sequence[Row]) -> Iterator[str]:
    return (row[name] for row in rows for name in _AUDIO.get(table, ()) if row[name])


def _fitting(connection: sa.Connection, table: str, rows: list[Row]) -> list[Row]:
    """The first rows, as far as their descriptors and lyrics fit in a block."""
    if table not in _AUDIO:
        return rows
    lengths = sa.select(descriptors.c.content, sa.func.sum(sa.func.length(descriptors.c.data)))
    wanted = lengths.where(descriptors.c.content.in_(set(_contents(table, rows)))).group_by(
        descriptors.c.content
    )
    sizes = dict(connection.execute(wanted).all())
    each = (
        len(row.get("lyrics") or "") + sum(sizes.get(one, 0) for one in _contents(table, [row]))
        for row in rows
    )
    return rows[: max(1, sum(total <= _BLOCK_BYTES for total in accumulate(each)))]


def _audio(connection: sa.Connection, hashes: set[str]) -> tuple[dict[str, Row], list[bytes]]:
    """Each content's row, with its sets as (name, version, frame rate, length), and their bytes in turn."""
    held = connection.execute(sa.select(contents).where(contents.c.hash.in_(hashes)))
    audio, sets = {row.hash: row._asdict() for row in held}, defaultdict(list)
    query = sa.select(descriptors).where(descriptors.c.content.in_(audio)).execution_options(binary=True)
    for content, *one in connection.execute(query):
        sets[content].append(one)
    for content, own in sets.items():
        audio[content]["sets"] = [[*one[:-1], len(one[-1])] for one in own]
    return {content: audio[content] for content in sets}, [one[-1] for own in sets.values() for one in own]


def _store(
    connection: sa.Connection, table: sa.Table, rows: list[Row], audio: list[Row], data: memoryview
) -> None:
    check_rows(table, rows)
    check_rows(contents, audio)
    held = set(
        connection.scalars(
            sa.select(contents.c.hash).where(contents.c.hash.in_([one["hash"] for one in audio]))
        )
    )
    sets, end = [], 0
    for one in audio:
        for *key, length in one.pop("sets"):
            values = (one["hash"], *key, bytes(data[end : (end := end + length)]))
            sets += [] if one["hash"] in held else [dict(zip(descriptors.c.keys(), values, strict=True))]
    if end != len(data):
        raise ValueError("the descriptors are not of the lengths given")
    check_rows(descriptors, sets)
    _insert(connection, contents, [one for one in audio if one["hash"] not in held])
    _insert(connection, descriptors, sets)
    if table is not tracks or not rows:
        _insert(connection, table, rows)
        return
    same = tracks.c.key.in_([row["key"] for row in rows]) | tracks.c.id.in_([row["id"] for row in rows])
    earlier = [row._asdict() for row in connection.execute(tracks.delete().where(same).returning(tracks))]
    _insert(connection, tracks, rows)
    drop_unused(connection, [row["content"] for row in earlier])
    tally(connection, earlier, rows, max(row["sequence"] for row in rows))


def _insert(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


def _finish(connection: sa.Connection) -> None:
    """The groups are made again, with the queue, and keep their ids."""
    for key in (tracks.c.key, schema.reviews.c.number) if connection.dialect.name == "postgresql" else ():
        following = sa.select(sa.func.coalesce(sa.func.max(key), 0) + 1).scalar_subquery()
        sequence = sa.func.pg_get_serial_sequence(key.table.name, key.name)
        connection.execute(sa.select(sa.func.setval(sequence, following, False)))
    decided = sa.select(tracks.c.key).join(schema.decisions, schema.decisions.c.first == tracks.c.id)
    keys = sa.union(sa.select(schema.memberships.c.key), sa.select(schema.links.c.first), decided)
    for page in pages(connection.scalars(keys).all()):
        mark_ungrouped(connection, page)
