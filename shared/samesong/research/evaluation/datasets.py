"""Reads a labelled set from a manifest, a SecondHandSongs list or a Da-TACOS collection."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import NamedTuple

from samesong._util.inputs import is_precomputed
from samesong._util.paths import as_text, local_path
from samesong.errors import InputError
from samesong.ingest.manifest import SCHEMA, Row, read_manifest
from samesong.ingest.sources import Origins, failure
from samesong.ingest.tables import BadRow, Layout, read_records
from samesong.ingest.validation import tidy, validate
from samesong.research.baselines.text_bags import Bags
from samesong.research.evaluation import lists
from samesong.types import AddResult, Track

_LABELS_ONLY = SCHEMA._replace(enough=lambda found: found >= {"id", "work"})


@dataclass(frozen=True, slots=True)
class LabelledSet:
    """`works` is parallel to `items`. Where there are `bags`, a track may have only an id."""

    items: list[Track | AddResult]
    works: list[str | None]
    bags: Bags | None = None
    origins: Origins = field(default_factory=dict)  # of the labelled file's tracks

    def failure(self, id: str, reason: object) -> AddResult:
        return failure(id, str(reason), self.origins.get(id, ""))

    def files(self, tracks: Iterable[Track], report: Callable[[AddResult], None]) -> dict[str, Path]:
        """The local file of each track, by id. One that has none is reported."""
        files = {}
        for track in tracks:
            try:
                files[track.id] = track_file(track)
            except InputError as error:
                report(self.failure(track.id, error))
        return files


def track_file(track: Track) -> Path:
    if track.path is None:
        raise InputError("there is no audio or feature file")
    return local_path(track.path)


def has_audio(tracks: Iterable[Track | AddResult]) -> bool:
    return any(isinstance(one, Track) and one.path and not is_precomputed(one.path) for one in tracks)


class _Entry(NamedTuple):
    track: Track
    work: str | None
    file: str
    line: int | None

    def failed(self, reason: object) -> AddResult:
        return failure(self.track.id, str(reason), self.origin)

    @property
    def origin(self) -> str:
        return self.file if self.line is None else f"{self.file}, line {self.line}"


def read_labelled(
    path: Path, layout: Layout, *, tracks: Sequence[Path] = (), musixmatch: Sequence[Path] = ()
) -> LabelledSet:
    """The tracks of `path`, then the other tracks of `tracks` with no label, then the lines that failed.

    Each field comes from the first file that gives it. `layout.columns` is for `path` if that is a
    manifest of tracks, and otherwise for `tracks`. Errors name their file, unless that is `path`.
    """
    faults: list[AddResult] = []
    entries, columns_used = _labelled(path, layout, faults)
    if not any(entry.work for entry in entries.values()):
        first = f" ({faults[0].id}: {faults[0].message})" if faults else ""
        raise InputError(f"there are no labels: no `work` column, or it is blank{first}")
    origins = {id: entry.origin for id, entry in entries.items()}
    columns = {} if columns_used else {name: at for name, at in layout.columns.items() if name != "work"}
    for file in tracks:
        for id, entry in _details(file, Layout(layout.encoding, columns), faults).items():
            known = entries.get(id)
            entries[id] = known._replace(track=_filled(known.track, entry.track)) if known else entry
    bags, bad_bags = lists.read_musixmatch(musixmatch, layout.encoding, entries)
    if not any(_has_content(e.track) or id in bags.rows for id, e in entries.items() if e.work):
        raise InputError(
            "no labelled track has audio, a title or lyrics to match on: give files that hold their ids"
            " with --tracks or --musixmatch"
        )

    items: list[Track | AddResult] = []
    works: list[str | None] = []
    blank = 0
    for id, entry in entries.items():
        if _has_content(entry.track):
            items.append(_valid(entry))
        elif id in bags.rows or (musixmatch and not tracks):  # most tracks have no bag, and they score 0
            items.append(entry.track)
        elif tracks and entry.work is None:  # the published list of tracks has some with no title
            blank += 1
            continue
        else:
            items.append(entry.failed("no --tracks file describes this id") if tracks else _valid(entry))
        works.append(entry.work)
    if blank:
        logging.getLogger(__name__).warning("unlabelled tracks left out, with nothing to match on: %d", blank)
    faults += bad_bags
    return LabelledSet([*items, *faults], works + [None] * len(faults), bags if musixmatch else None, origins)


def _labelled(path: Path, layout: Layout, faults: list[AddResult]) -> tuple[dict[str, _Entry], bool]:
    """Also, whether the file is a manifest that describes its tracks."""
    if path.is_dir() or path.suffix.lower() == ".json":
        from samesong.da_tacos.collection import is_collection, read_collection

        if is_collection(path):
            listed = (_Entry(track, work, as_text(path), None) for track, work in read_collection(path))
            return _by_id(listed, faults), False
    if lists.is_second_hand_songs(path, layout.encoding):
        return _read(path, lists.read_second_hand_songs(path, layout.encoding), faults), False
    rows = read_manifest(path, layout)
    try:
        return _read(path, rows, faults), True
    except InputError as error:
        labels = {name: at for name, at in layout.columns.items() if name == "work"}
        try:
            return _read(path, _labels_only(path, Layout(layout.encoding, labels)), faults), False
        except InputError:
            raise error from None


def _labels_only(path: Path, layout: Layout) -> Iterator[Row | BadRow]:
    """A table of ids and works. Raises `InputError` on any other."""
    for row in read_records(path, _LABELS_ONLY, layout):
        if isinstance(row, BadRow):
            yield row
        elif SCHEMA.enough(row.values.keys()):
            raise InputError("this is a manifest of tracks")
        else:
            id, work = row.values.get("id"), tidy(row.values.get("work", "")) or None
            yield Row(row.line, Track(id), work) if id else BadRow(row.line, "no id")


def _details(path: Path, layout: Layout, faults: list[AddResult]) -> dict[str, _Entry]:
    try:
        if lists.is_track_list(path, layout.encoding):
            return _read(path, lists.read_track_list(path, layout.encoding), faults)
        rows = read_manifest(path, layout)
        return _read(path, (r if isinstance(r, BadRow) else Row(r.line, r.track, None) for r in rows), faults)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path, rows: Iterable[Row | BadRow], faults: list[AddResult]) -> dict[str, _Entry]:
    def entries(file: str) -> Iterator[_Entry]:
        for row in rows:
            if isinstance(row, BadRow):
                faults.append(AddResult(f"{file}, line {row.line}", "failed", row.reason))
            elif row.action == "add":
                yield _Entry(row.track, row.work, file, row.line)

    return _by_id(entries(as_text(path)), faults)


def _by_id(entries: Iterable[_Entry], faults: list[AddResult]) -> dict[str, _Entry]:
    found: dict[str, _Entry] = {}
    for entry in entries:
        if (first := found.setdefault(entry.track.id, entry)) is not entry:
            faults.append(entry.failed(f"the id was already given at {first.origin}"))
    return found


def _filled(track: Track, other: Track) -> Track:
    missing = (one.name for one in fields(Track) if getattr(track, one.name) is None)
    return replace(track, **{name: getattr(other, name) for name in missing})


def _has_content(track: Track) -> bool:
    return bool(track.path or track.title or track.lyrics)


def _valid(entry: _Entry) -> Track | AddResult:
    try:
        return validate(entry.track)
    except InputError as error:
        return entry.failed(error)
