"""Turns what users name (files, folders, manifests and Da-TACOS collections) into tracks."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from samesong.audio.content import FilePath, is_precomputed
from samesong.da_tacos.collection import is_collection, read_collection
from samesong.errors import InputError
from samesong.ingest.files import LYRICS_SUFFIXES, file_track
from samesong.ingest.manifest import Row, is_manifest, read_manifest
from samesong.ingest.paths import as_text, is_uri
from samesong.ingest.tables import BadRow, Layout
from samesong.ingest.validation import validate
from samesong.types import AddResult, Track

Source = FilePath | Track
Origins = dict[str, str]  # by id: the file, or the line of a manifest, that gave the track

# In a folder, a file that is not audio is passed over, unless its name says that it should be.
_AUDIO_SUFFIX = re.compile(r"\.(aac|aiff?|ape|flac|m4a|mka|mp3|og[ag]|opus|wav|webm|wma|wv)", re.IGNORECASE)


def read_sources(
    sources: Iterable[Source], layout: Layout | None = None, origins: Origins | None = None
) -> Iterator[Track | AddResult]:
    """Valid tracks, each id once, and a failed result for each input that gives none. Fills in `origins`."""
    sources, layout = list(sources), layout or Layout()
    named = [Path(source) for source in sources if not isinstance(source, Track)]
    stems = {path.with_suffix("") for path in named if path.suffix and path.suffix not in LYRICS_SUFFIXES}
    origins = {} if origins is None else origins
    for source in sources:
        if isinstance(source, Track):
            path = source.path and (source.path if is_uri(source.path) else as_text(source.path))
            found: Iterable[tuple[str, Track | InputError]] = [("", replace(source, path=path))]
        elif Path(source).suffix in LYRICS_SUFFIXES and Path(source).with_suffix("") in stems:
            continue  # lyrics, swept up with their audio by a wildcard
        else:
            found = _read(Path(source), layout)
        for origin, track in found:
            if isinstance(track, InputError):
                yield AddResult(origin, "failed", str(track))
            elif not (origin == track.id and origins.get(track.id) == origin):  # a file named twice
                yield _checked(track, origin, origins)


def read_rows(
    manifest: Path, layout: Layout, origins: Origins | None = None
) -> Iterator[tuple[Track | AddResult, str | None]]:
    """A manifest's tracks, as `read_sources` gives them, each with its ground truth."""
    origins = {} if origins is None else origins
    for row in read_manifest(manifest, layout):
        origin = _origin(manifest, row)
        if isinstance(row, BadRow):
            yield AddResult(origin, "failed", row.reason), None
        else:
            yield _checked(row.track, origin, origins), row.work


def failure(id: str, reason: str, origin: str) -> AddResult:
    return AddResult(id, "failed", reason if origin in ("", id) else f"{reason} ({origin})")


def _checked(track: Track, origin: str, origins: Origins) -> Track | AddResult:
    try:
        track = validate(track)
        if track.id in origins:
            raise InputError(f"the id was already given{origins[track.id] and ' at '}{origins[track.id]}")
    except InputError as error:
        return failure(track.id, str(error), origin)
    origins[track.id] = origin
    return track


def _read(path: Path, layout: Layout) -> Iterator[tuple[str, Track | InputError]]:
    try:
        if os.path.isdir(path):  # noqa: PTH112  (never raises)
            found = False
            for item in _folder(path, layout):
                found = True
                yield item
            if not found:
                raise InputError("the folder holds no audio")
        elif is_collection(path):
            yield from _collection(path)
        elif is_manifest(path):
            for row in read_manifest(path, layout):
                yield _origin(path, row), InputError(row.reason) if isinstance(row, BadRow) else row.track
        else:
            yield from _file(path, layout)
    except InputError as error:
        yield as_text(path), error


def _origin(manifest: Path, row: Row | BadRow) -> str:
    return f"{as_text(manifest)}, line {row.line}"


def _file(path: Path, layout: Layout) -> Iterator[tuple[str, Track | InputError]]:
    track, fault = file_track(path, layout.encoding)
    yield track.id, track
    if fault:
        yield as_text(fault[0]), fault[1]


def _collection(path: Path) -> Iterator[tuple[str, Track | InputError]]:
    return ((as_text(path), track) for track, _ in read_collection(path))


def _folder(root: Path, layout: Layout) -> Iterator[tuple[str, Track | InputError]]:
    """Follows links, but enters no folder twice. Hidden names are passed over.

    Precomputed chroma counts only where there is no audio. Beside audio, it is more likely made from that.
    """
    chroma: list[Path] = []
    heard = False
    faults: list[OSError] = []
    seen = set(root.resolve().parents)  # a link up to these would bring in all that is beside the root
    for parent, folders, names in os.walk(root, followlinks=True, onerror=faults.append):
        real = Path(parent).resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if is_precomputed(path):
                chroma.append(path)
                continue
            try:
                yield from _file(path, layout)
                heard = True
            except InputError as error:
                if _AUDIO_SUFFIX.fullmatch(path.suffix):
                    yield as_text(path), error
    if not heard and is_collection(root):
        yield from _collection(root)
    elif not heard:
        yield from (found for path in chroma for found in _file(path, layout))
    for fault in faults:
        yield as_text(fault.filename), InputError(f"cannot read the folder: {fault.strerror}")
