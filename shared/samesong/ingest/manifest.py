"""Reads manifests: tables of tracks."""

import re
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

_YEAR = re.compile(r"(\d{1,4})(?:\.0+)?|(\d{4})[-/.].*|\d\d?[-/.]\d\d?[-/.](\d{4})|NA|N/A|NULL|NaN|-")


class Row(NamedTuple):
    """`work` is ground truth. Only evaluation may read it."""

    line: int
    track: Track
    work: str | None


def is_manifest(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def read_manifest(path: Path, layout: Layout) -> Iterator[Row | BadRow]:
    """Raises `InputError` where the file as a whole cannot be read."""
    row = None
    for row in read_records(path, SCHEMA, layout):
        try:
            yield (
                row
                if isinstance(row, BadRow)
                else Row(
                    row.line, _track(row.values, path, row.line), tidy(row.values.get("work", "")) or None
                )
            )
        except InputError as error:
            yield BadRow(row.line, str(error))
    if row is None:
        raise InputError("the manifest has a header, but no rows")


def _track(values: dict[str, str], manifest: Path, line: int) -> Track:
    path = from_manifest(values["path"], manifest.parent) if "path" in values else None
    year = _YEAR.fullmatch(values.get("year", "-"))
    if not year:
        raise InputError(f"the year {values['year'][:40]!r} is not a year")
    return Track(
        id=values.get("id") or path or f"{as_text(manifest)}:{line}",
        path=path,
        title=values.get("title"),
        artist=values.get("artist"),
        composer=values.get("composer"),
        lyrics=plain_lyrics(values.get("lyrics", "")) or None,
        isrc=values.get("isrc"),
        year=int(year[year.lastindex]) if year.lastindex else None,
    )
