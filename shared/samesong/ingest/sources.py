"""Turns what users name (files, folders, manifests, deliveries and Da-TACOS collections) into tracks."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from samesong._util.inputs import FilePath, is_precomputed
from samesong._util.paths import as_text, canonical, local_path
from samesong.audio.container import AUDIO_SUFFIXES, NotAudioError, open_container
from samesong.da_tacos.collection import is_collection, read_collection
from samesong.errors import InputError
from samesong.ingest import playlists
from samesong.ingest.ddex import Delivery, read_delivery
from samesong.ingest.files import LYRICS_SUFFIXES, file_track
from samesong.ingest.folders import Skipped, summarise, walk
from samesong.ingest.manifest import Row, is_manifest, list_suffix, own_fields, read_manifest
from samesong.ingest.tables import BadRow, Layout
from samesong.ingest.validation import AudioUnread, Takedown, validate
from samesong.types import AddResult, LyricsUnread, Track

Source = FilePath | Track
Origins = dict[str, str]  # by id: the file, or the line of a manifest, that gave the track

_Found = Track | Takedown | Delivery | InputError
_Skip = Callable[[Path, str], None]
_PLAYLISTS = {*playlists.M3U, *playlists.UNREAD}
_log = logging.getLogger(__name__)


def read_sources(
    sources: Iterable[Source], layout: Layout | None = None, origins: Origins | None = None
) -> Iterator[Track | AddResult]:
    """As `read_changes`, for a caller that has no catalog: a takedown is passed over."""
    origins = {} if origins is None else origins
    for item in read_changes(sources, layout, origins):
        if isinstance(item, Delivery):
            yield from (checked(track, item.origin, origins) for track in item.tracks)
        elif not isinstance(item, Takedown):
            yield item


def read_changes(
    sources: Iterable[Source], layout: Layout | None, origins: Origins, *, patch: bool = False
) -> Iterator[Track | Takedown | Delivery | AddResult]:
    """Valid changes, each id once, and a failed result for each input that gives none. Fills in `origins`."""
    sources, layout = list(sources), layout or Layout()
    named = [Path(source) for source in sources if not isinstance(source, Track)]
    texts = {path.with_suffix("") for path in named if path.suffix in LYRICS_SUFFIXES}
    sung = {path.with_suffix("") for path in named if path.parent / path.stem in texts and _is_audio(path)}
    own_fields(layout)
    skipped: list[Skipped] = []

    def skip(path: Path, reason: str) -> None:
        (layout.on_skip or skipped.append)(Skipped(as_text(path), reason))

    for source in sources:
        if isinstance(source, Track):
            path = source.path and canonical(source.path)
            found: Iterable[tuple[str, _Found]] = [("", replace(source, path=path))]
        elif Path(source).suffix in LYRICS_SUFFIXES and Path(source).with_suffix("") in sung:
            continue  # lyrics, swept up with their audio by a wildcard
        else:
            found = _read(Path(source), layout, skip, patch)
        for origin, track in found:
            is_named_twice = isinstance(track, Track) and origin == track.id == origins.get(origin)
            if isinstance(track, Delivery):
                yield track
            elif isinstance(track, Takedown):
                yield (
                    track
                    if isinstance(as_track := checked(Track(track.id), origin, origins, patch=True), Track)
                    else as_track
                )
            elif not is_named_twice:
                yield checked(track, origin, origins, patch=patch)
    for line in summarise(skipped):
        _log.warning("%s", line)


def read_rows(
    manifest: Path, layout: Layout, origins: Origins | None = None
) -> Iterator[tuple[Track | AddResult, str | None]]:
    """A manifest's checked tracks, each with its ground truth. Nothing is taken from tags."""
    origins = {} if origins is None else origins
    for origin, row in _manifest(manifest, layout):
        track, work = (row.track, row.work) if isinstance(row, Row) else (row, None)
        if not isinstance(row, Row) or row.action == "add":
            yield checked(track, origin, origins), work


def failure(id: str, reason: str, origin: str) -> AddResult:
    return AddResult(id, "failed", reason if origin in ("", id) else f"{reason} ({origin})")


def with_origin(item: Track | AddResult, result: AddResult, origins: Origins) -> AddResult:
    """What became of an item. Where a track has failed since it was read, that names its row."""
    if result.outcome == "failed" and isinstance(item, Track):
        return failure(item.id, result.message or "", origins.get(item.id, ""))
    return result


def checked(
    track: Track | InputError, origin: str, origins: Origins, *, patch: bool = False
) -> Track | AddResult:
    if isinstance(track, InputError):
        return AddResult(origin, "failed", str(track))
    try:
        track = validate(track, patch=patch)
        if track.id in origins:
            raise InputError(f"the id was already given{origins[track.id] and ' at '}{origins[track.id]}")
    except InputError as error:
        return failure(track.id, str(error), origin)
    origins[track.id] = origin
    return track


def _read(path: Path, layout: Layout, skip: _Skip, patch: bool) -> Iterator[tuple[str, _Found]]:
    try:
        if os.path.isdir(path):  # noqa: PTH112  (never raises)
            found = False
            for item in _folder(path, layout, skip):
                found = True
                yield item
            if not found:
                raise InputError("the folder holds no audio")
        elif is_collection(path):
            yield from _collection(path)
        elif list_suffix(path) == ".xml" and (delivery := read_delivery(path)):
            yield delivery.origin, delivery
        elif is_manifest(path):
            is_m3u = list_suffix(path) in playlists.M3U
            for origin, row in _manifest(path, layout, patch):
                if isinstance(row, InputError):
                    yield origin, row
                elif row.action != "add":
                    yield origin, Takedown(row.track.id, row.action == "erase")
                else:  # in a patch, the tags must not undo earlier corrections
                    yield from [(origin, row.track)] if patch else _completed(origin, row, layout, is_m3u)
        else:
            yield from _file(path, layout)
    except InputError as error:
        yield as_text(path), error


def _manifest(path: Path, layout: Layout, patch: bool = False) -> Iterator[tuple[str, Row | InputError]]:
    place = f"{as_text(path)}, {'track' if list_suffix(path) == '.xml' else 'line'}"
    for row in read_manifest(path, layout, patch=patch):
        yield f"{place} {row.line}", InputError(row.reason) if isinstance(row, BadRow) else row


def _completed(origin: str, row: Row, layout: Layout, is_m3u: bool) -> list[tuple[str, Track | InputError]]:
    """A row whose id is its path stands for that file, so the file fills in what the row leaves blank.

    An M3U entry only names its file, so there it is the entry that fills in for the tags.
    """
    listed = row.track
    may_lack_file = row.by_player and bool(listed.title or listed.lyrics)
    if not listed.path or listed.path.startswith("s3://") or not (may_lack_file or listed.id == listed.path):
        return [(origin, listed)]
    try:
        tagged, fault = file_track(local_path(listed.path), layout.encoding)
    except InputError as error:  # adding will report it
        return [(origin, AudioUnread(**asdict(listed), reason=str(error)) if may_lack_file else listed)]
    if listed.id != listed.path:
        return [(origin, listed)]
    under, over = (listed, tagged) if is_m3u else (tagged, listed)
    track = replace(under, **{name: value for name, value in asdict(over).items() if value not in (None, {})})
    return _with_fault(track.id if is_m3u else origin, track, None if listed.lyrics else fault)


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
    if path.suffix.lower() in AUDIO_SUFFIXES or is_precomputed(path):
        return True
    with suppress(InputError), open_container(path):
        return True
    return False


def _collection(path: Path) -> Iterator[tuple[str, Track | InputError]]:
    return ((as_text(path), track) for track, _ in read_collection(path))


def _folder(root: Path, layout: Layout, skip: _Skip) -> Iterator[tuple[str, Track | InputError]]:
    """A file that is not audio is skipped, unless its name says that it should be.

    Precomputed chroma counts only where there is no audio. Beside audio, it is more likely made from that.
    """
    chroma: list[Path] = []
    unread: list[tuple[Path, str]] = []
    heard = False
    faults: list[OSError] = []
    for files in walk(root, skip, faults.append):
        chroma += filter(is_precomputed, files)
        sung, others = set(), []
        for path in (path for path in files if not is_precomputed(path)):
            try:
                yield from _file(path, layout)
                sung.add(path.stem)
                heard = True
            except InputError as error:
                if path.suffix.lower() in AUDIO_SUFFIXES:
                    yield as_text(path), error
                elif not isinstance(error, NotAudioError):  # it may be audio
                    others.append((path, str(error)))
                else:
                    others.append((path, "playlist" if path.suffix.lower() in _PLAYLISTS else "not audio"))
        unread += (one for one in others if not (one[0].suffix in LYRICS_SUFFIXES and one[0].stem in sung))
    if heard:
        unread += ((path, "chroma beside audio") for path in chroma)
    elif is_collection(root):
        unread = [one for one in unread if one[0].suffix != ".json"]  # its metadata
        yield from _collection(root)
    else:
        yield from (found for path in chroma for found in _file(path, layout))
    for path, reason in unread:
        skip(path, reason)
    for fault in faults:
        yield as_text(fault.filename), InputError(f"cannot read the folder: {fault.strerror}")
