"""Reads manifests: tables of tracks."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from samesong.errors import InputError
from samesong.ingest.files import plain_lyrics
from samesong.ingest.paths import as_text, from_manifest
from samesong.ingest.tables import BadRow, Layout, Schema, read_records
from samesong.ingest.validation import tidy
from samesong.types import Track

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", ".json")
SCHEMA = Schema(
    {
        "id": ("trackuri", "trackid", "spotifyid"),
        "path": ("location", "filepath", "file", "filename"),
        "title": ("trackname", "tracktitle", "songtitle", "songname", "song", "name"),
        "artist": ("artistnames", "artistname", "artists", "performer"),
        "composer": ("composers",),
        "lyrics": (),
        "isrc": (),
        "year": ("releaseyear", "releasedate", "albumreleasedate"),
        "work": (),
    },
    lambda fields: not fields.isdisjoint({"path", "title", "lyrics"}),
    "a path, title or lyrics column: map yours with --column",
)

_YEAR = re.compile(r"^\d{1,4}(?=(?:\.0+)?$)|(?<!\d)\d{4}(?!\d)")
_DECADE = re.compile(r"\d*0['\u2019]?s\b", re.IGNORECASE)
_DESCRIBING = ("title", "artist", "composer", "lyrics", "isrc", "year")


class Row(NamedTuple):
    """`work` is ground truth. Only evaluation may read it."""

    line: int
    track: Track
    work: str | None


def is_manifest(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def read_manifest(path: Path, layout: Layout) -> Iterator[Row | BadRow]:
    """Raises `InputError` where the file as a whole cannot be read."""
    row, name = None, as_text(path)
    repeats: dict[str, int] = {}
    for row in read_records(path, SCHEMA, layout):
        if isinstance(row, BadRow):
            yield row
            continue
        try:
            track = _track(row.values, path, name, repeats)
            yield Row(row.line, track, tidy(row.values.get("work", "")) or None)
        except InputError as error:
            yield BadRow(row.line, str(error))
    if row is None:
        raise InputError("the manifest has a header, but no rows")


def _track(values: dict[str, str], manifest: Path, name: str, repeats: dict[str, int]) -> Track:
    path = from_manifest(values["path"], manifest.parent) if "path" in values else None
    return Track(
        id=values.get("id") or path or _derived_id(values, name, repeats),
        path=path,
        title=values.get("title"),
        artist=values.get("artist"),
        composer=values.get("composer"),
        lyrics=plain_lyrics(values.get("lyrics", "")) or None,
        isrc=values.get("isrc"),
        year=_year(values["year"]) if "year" in values else None,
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
