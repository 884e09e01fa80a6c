"""Reads manifests: CSV, TSV or JSON Lines, plain or gzipped."""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from samesong.errors import InputError
from samesong.ingest.files import plain_lyrics
from samesong.ingest.paths import as_text, is_uri
from samesong.ingest.textfile import MAX_LINE, NOT_UTF8, is_garbled, read_lines
from samesong.types import Track

FIELDS = (*(one.name for one in fields(Track)), "work")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", ".json")

# Other programs' headers, best first, in lower case and with only their letters.
_ALIASES = {
    "id": ("trackuri", "trackid", "spotifyid"),
    "path": ("location", "filepath", "file", "filename"),
    "title": ("trackname", "tracktitle", "songtitle", "songname", "song", "name"),
    "artist": ("artistnames", "artistname", "artists", "performer"),
    "composer": ("composers",),
    "year": ("releaseyear", "releasedate", "albumreleasedate"),
}
_MATCHABLE = {"path", "title", "lyrics"}
_HEADER_WITHIN = 20  # lines that are not blank


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read text files. `columns` maps a field to the header that holds it."""

    encoding: str = "utf-8"
    columns: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if unknown := self.columns.keys() - set(FIELDS):
            raise InputError(f"{min(unknown)!r} is not a field: the fields are {', '.join(FIELDS)}")


class Row(NamedTuple):
    """`work` is ground truth. Only evaluation may read it."""

    line: int
    track: Track
    work: str | None


class BadRow(NamedTuple):
    line: int
    reason: str


def is_manifest(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def read_manifest(path: Path, layout: Layout) -> Iterator[Row | BadRow]:
    """Every row that is not blank. Raises `InputError` where the file as a whole cannot be read."""
    lines = enumerate(read_lines(path, layout.encoding), 1)
    first = next((numbered for numbered in lines if numbered[1].strip()), None)
    if first is None:
        raise InputError("the manifest is empty")
    read = _json_records if first[1].lstrip().startswith("{") else _table_records
    for line, record in read(chain([first], lines), layout):
        try:
            if isinstance(record, str):
                raise InputError(record)
            if any(map(is_garbled, record.values())):
                raise InputError(f"the row {NOT_UTF8}")
            yield Row(line, _track(record, path, line), record.get("work", "").strip() or None)
        except InputError as error:
            yield BadRow(line, str(error))


def _track(record: dict[str, str], manifest: Path, line: int) -> Track:
    values = {name: value.strip() for name, value in record.items() if value.strip()}
    path = values.get("path")
    if path and not is_uri(path):
        typed = manifest.parent / path
        path = as_text(
            typed if "\\" not in path or typed.exists() else manifest.parent / path.replace("\\", "/")
        )
    year = re.fullmatch(
        r"(\d{1,4})(?:\.0+)?|(\d{4})[-/.].*|\d\d?[-/.]\d\d?[-/.](\d{4})|NA|N/A|NULL|NaN|-",
        values.get("year", "-"),
    )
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


def _letters(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def _positions(headers: list[str], layout: Layout) -> dict[str, int]:
    """Where each field is, among the headers."""
    names = [_letters(header) for header in headers]
    claimed = set(map(_letters, layout.columns.values()))
    positions = {}
    for name in FIELDS:
        usual = [known for known in (name, *_ALIASES.get(name, ())) if known not in claimed]
        for wanted in [_letters(layout.columns[name])] if name in layout.columns else usual:
            if names.count(wanted) > 1:
                raise InputError(f"two columns are named {headers[names.index(wanted)].strip()!r}")
            if wanted in names:
                positions[name] = names.index(wanted)
                break
    return positions


_Records = Iterator[tuple[int, dict[str, str] | str]]  # each line number, with its fields or its fault


def _json_records(lines: Iterator[tuple[int, str]], layout: Layout) -> _Records:
    for line, text in lines:
        if not text.strip():
            continue
        try:
            record = json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)
            if not isinstance(record, dict):
                raise InputError("the line is not a JSON object")
            values = list(record.values())
            yield (
                line,
                {name: _json_text(name, values[at]) for name, at in _positions(list(record), layout).items()},
            )
        except (ValueError, RecursionError) as error:
            yield line, f"the line is not JSON ({getattr(error, 'msg', 'nested too deeply')})"
        except InputError as error:
            yield line, str(error)


def _json_text(name: str, value: object) -> str:
    if isinstance(value, list) and name in ("artist", "composer", "lyrics"):
        return ("\n" if name == "lyrics" else ", ").join(_json_text("", part) for part in value)
    if not isinstance(value, str | None):
        raise InputError(f"the {name or 'listed'} value is neither text nor a number")
    return value or ""


def _table_records(lines: Iterator[tuple[int, str]], layout: Layout) -> _Records:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    start, delimiter, headers = _header(lines, layout)
    positions = _positions(headers, layout)
    reader = csv.reader((text for _, text in lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = start + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield line, f"the quotes are not balanced, up to line {start + reader.line_num} ({error})"
            continue
        if "".join(cells[len(headers) :]).strip():
            yield (
                line,
                f"{len(cells)} cells under {len(headers)} headers: quote any that holds {delimiter!r}",
            )
        elif "".join(cells).strip() and cells != headers:
            yield line, {name: cells[at] for name, at in positions.items() if at < len(cells)}


def _header(lines: Iterator[tuple[int, str]], layout: Layout) -> tuple[int, str, list[str]]:
    """The first line that names something to match on, and the delimiter that makes the most of it."""
    filled = (numbered for numbered in lines if numbered[1].strip(" \t\n,;"))
    for _, (line, text) in zip(range(_HEADER_WITHIN), filled, strict=False):
        splits = {mark: next(csv.reader([text], delimiter=mark, skipinitialspace=True)) for mark in ",\t;|"}
        delimiter = max(splits, key=lambda mark: len(_positions(splits[mark], layout)))
        found = _positions(splits[delimiter], layout).keys()
        if found & _MATCHABLE and found >= layout.columns.keys():
            return line, delimiter, splits[delimiter]
    wanted = " and ".join(map(repr, layout.columns.values())) or "a path, title or lyrics column"
    raise InputError(f"no header in the first {_HEADER_WITHIN} lines names {wanted}: map yours with --column")
