"""Turns what users name (files, folders, manifests and Da-TACOS collections) into tracks."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from samesong.audio.container import open_container
from samesong.da_tacos.collection import is_collection, read_collection
from samesong.errors import InputError
from samesong.ingest.files import LYRICS_SUFFIXES, file_track
from samesong.ingest.manifest import is_manifest, read_manifest
from samesong.ingest.paths import as_text, canonical, local_path
from samesong.ingest.tables import BadRow, Layout
from samesong.ingest.validation import validate
from samesong.inputs import FilePath, is_precomputed
from samesong.types import AddResult, LyricsUnread, Track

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
    texts = {path.with_suffix("") for path in named if path.suffix in LYRICS_SUFFIXES}
    sung = {path.with_suffix("") for path in named if path.parent / path.stem in texts and _is_audio(path)}
    origins = {} if origins is None else origins
    for source in sources:
        if isinstance(source, Track):
            path = source.path and canonical(source.path)
            found: Iterable[tuple[str, Track | InputError]] = [("", replace(source, path=path))]
        elif Path(source).suffix in LYRICS_SUFFIXES and Path(source).with_suffix("") in sung:
            continue  # lyrics, swept up with their audio by a wildcard
        else:
            found = _read(Path(source), layout)
        for origin, track in found:
            if isinstance(track, InputError) or not origin == track.id == origins.get(
                origin
            ):  # a file named twice
                yield _checked(track, origin, origins)


def read_rows(
    manifest: Path, layout: Layout, origins: Origins | None = None
) -> Iterator[tuple[Track | AddResult, str | None]]:
    """A manifest's checked tracks, each with its ground truth. Nothing is taken from tags."""
    origins = {} if origins is None else origins
    for origin, track, work in _manifest(manifest, layout):
        yield _checked(track, origin, origins), work


def failure(id: str, reason: str, origin: str) -> AddResult:
    return AddResult(id, "failed", reason if origin in ("", id) else f"{reason} ({origin})")


def with_origin(item: Track | AddResult, result: AddResult, origins: Origins) -> AddResult:
    """What became of an item. Where a track has failed since it was read, that names its row."""
    if result.outcome == "failed" and isinstance(item, Track):
        return failure(item.id, result.message or "", origins.get(item.id, ""))
    return result


def _checked(track: Track | InputError, origin: str, origins: Origins) -> Track | AddResult:
    if isinstance(track, InputError):
        return AddResult(origin, "failed", str(track))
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
            for origin, track, _ in _manifest(path, layout):
                yield from _completed(origin, track, layout)
        else:
            yield from _file(path, layout)
    except InputError as error:
        yield as_text(path), error


def _manifest(path: Path, layout: Layout) -> Iterator[tuple[str, Track | InputError, str | None]]:
    name = as_text(path)
    for row in read_manifest(path, layout):
        track, work = (InputError(row.reason), None) if isinstance(row, BadRow) else (row.track, row.work)
        yield f"{name}, line {row.line}", track, work


def _completed(origin: str, row: Track | InputError, layout: Layout) -> list[tuple[str, Track | InputError]]:
    """A row whose id is its path stands for that file, so the file fills in what the row leaves blank."""
    if isinstance(row, Track) and row.id == row.path:
        with suppress(InputError):  # adding will report it
            track, fault = file_track(local_path(row.id), layout.encoding)
            given = {name: value for name, value in asdict(row).items() if value is not None}
            return _with_fault(origin, replace(track, **given), None if row.lyrics else fault)
    return [(origin, row)]


def _file(path: Path, layout: Layout) -> list[tuple[str, Track | InputError]]:
    track, fault = file_track(path, layout.encoding)
    return _with_fault(track.id, track, fault)


def _with_fault(
    origin: str, track: Track, fault: tuple[Path, InputError] | None
) -> list[tuple[str, Track | InputError]]:
    if fault:
        return [(origin, LyricsUnread(**asdict(track))), (as_text(fault[0]), fault[1])]
    return [(origin, track)]


def _is_audio(path: Path) -> bool:
    if _AUDIO_SUFFIX.fullmatch(path.suffix) or is_precomputed(path):
        return True
    with suppress(InputError), open_container(path):
        return True
    return False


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
