"""Reads manifests: tables and playlists of tracks."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from samesong._util.arguments import letters
from samesong._util.paths import as_text, from_manifest
from samesong.catalog.selection import field_name
from samesong.errors import InputError
from samesong.ingest import headers, playlists
from samesong.ingest.files import plain_lyrics
from samesong.ingest.tables import BadRow, Layout, Schema, TableRow, read_records
from samesong.ingest.validation import check_field_name, tidy
from samesong.types import Track

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", ".json", *playlists.SUFFIXES)
SCHEMA = Schema(
    headers.ALIASES,
    lambda fields: not fields.isdisjoint({"path", "title", "lyrics"}) or fields >= {"id", "action"},
    "a path, title or lyrics column: map yours with --column",
    headers.OTHERS,
)

_PATCHES = SCHEMA._replace(
    enough=lambda fields: not fields.isdisjoint({"id", "path"}),
    needs="an id or path column: map yours with --column",
)
_OWN = ":"  # starts the names of users' own fields, among the others
_ACTIONS = {
    **dict.fromkeys(("", "add", "insert", "new", "update"), "add"),
    **dict.fromkeys(("remove", "delete", "takedown", "purge"), "remove"),
    "erase": "erase",
}
_TICKS = dict.fromkeys(("yes", "y", "true", "1", "x"), "remove") | dict.fromkeys(
    ("no", "n", "false", "0"), "add"
)
_YEAR = re.compile(r"^\d{1,4}(?=(?:\.0+)?$)|(?<!\d)\d{4}(?!\d)")
_DECADE = re.compile(r"\d*0['\u2019]?s\b", re.IGNORECASE)
_DESCRIBING = ("title", "artist", "composer", "lyrics", "isrc", "year")


class Row(NamedTuple):
    """`work` is ground truth. Only evaluation may read it. `by_player`: a music player exported the row."""

    line: int
    track: Track
    work: str | None
    by_player: bool = False
    action: str = "add"  # or "remove" or "erase"


def is_manifest(path: Path) -> bool:
    """By its name. Lists of a kind that is not read count too, so that reading one says what it is."""
    return list_suffix(path) in SUFFIXES


def list_suffix(path: Path) -> str:
    return "".join(path.name.lower().removesuffix(".gz").rpartition(".")[1:])


def read_manifest(path: Path, layout: Layout, *, patch: bool = False) -> Iterator[Row | BadRow]:
    """Raises `InputError` where the file as a whole cannot be read."""
    row, name = None, as_text(path)
    repeats: dict[str, int] = {}
    for row in _records(path, _PATCHES if patch else SCHEMA, layout):
        if isinstance(row, BadRow):
            yield row
            continue
        try:
            by_player = row.headers.get("path") in headers.LOCATION
            track = _track(row.values, path, name, repeats, by_player)
            yield Row(row.line, track, tidy(row.values.get("work", "")) or None, by_player, _action(row))
        except InputError as error:
            yield BadRow(row.line, str(error))
    if row is None:
        is_list = list_suffix(path) in playlists.SUFFIXES
        raise InputError("the playlist is empty" if is_list else "the manifest has a header, but no rows")


def _records(path: Path, schema: Schema, layout: Layout) -> Iterator[TableRow | BadRow]:
    suffix = list_suffix(path)
    if suffix in playlists.UNREAD:
        raise playlists.unread(playlists.UNREAD[suffix])
    if suffix in playlists.M3U:
        return playlists.read_m3u(path, "utf-8" if suffix == ".m3u8" else layout.encoding)
    if suffix == ".xml":
        return playlists.read_itunes(path)
    own = {_OWN + name: name for name in own_fields(layout)}
    schema = schema._replace(aliases={**schema.aliases, **dict.fromkeys(own, ())})
    return read_records(path, schema, replace(layout, columns={**layout.columns, **own}))


def own_fields(layout: Layout) -> list[str]:
    """Those of the layout's that are not read anyway. Raises `InputError` for one that cannot be kept."""
    if letters(layout.columns.get("work", "work")) in map(letters, layout.fields):
        check_field_name("work")
    names = (name for name in layout.fields if field_name(name) not in map(letters, SCHEMA.aliases))
    return list({field_name(name): check_field_name(name) for name in names}.values())


def _action(row: TableRow) -> str:
    words = _ACTIONS | _TICKS if row.headers.get("action", "takedown") == "takedown" else _ACTIONS
    if (word := letters(row.values.get("action", ""))) not in words:
        raise InputError(f"{row.values['action'][:40]!r} is not an action: use add, remove or erase")
    return words[word]


def _track(
    values: dict[str, str], manifest: Path, name: str, repeats: dict[str, int], by_player: bool
) -> Track:
    path = from_manifest(values["path"], manifest.parent, by_player=by_player) if "path" in values else None
    return Track(
        id=values.get("id") or path or _derived_id(values, name, repeats),
        path=path,
        title=values.get("title"),
        artist=values.get("artist"),
        composer=values.get("composer"),
        lyrics=plain_lyrics(values.get("lyrics", "")) or None,
        isrc=values.get("isrc"),
        year=_year(values["year"]) if "year" in values else None,
        album=values.get("album"),
        work_id=values.get("work_id"),
        collection=values.get("collection"),
        fields={name[1:]: text for name, text in values.items() if name.startswith(_OWN)},
    )


def _derived_id(values: dict[str, str], manifest: str, repeats: dict[str, int]) -> str:
    """From what the row says and not where it stands, so that decisions stay with their songs."""
    texts = [tidy(values[name]) if name in values else "" for name in _DESCRIBING]
    title, artist, _, lyrics, *_ = texts
    label = f"{artist} - {title}" if artist and title else title or lyrics
    checksum = zlib.crc32("\0".join(texts).encode())
    id = "{}:{}#{:08x}".format(manifest, " ".join(label[:80].replace("\0", "").split()), checksum)
    count = repeats[id] = repeats.get(id, 0) + 1
    return id if count == 1 else f"{id}-{count}"


def _year(text: str) -> int | None:
    """A decade is no year, and nor is a word such as Unknown."""
    rest = _DECADE.sub("", text)
    if year := _YEAR.search(rest):
        return int(year[0])
    if re.search(r"\d", rest):
        raise InputError(f"the year {text[:40]!r} is not a year")
    return None
