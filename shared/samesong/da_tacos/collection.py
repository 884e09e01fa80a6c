"""Reads a Da-TACOS folder, or its metadata, as tracks. A track's work is ground truth."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from samesong._util.inputs import FilePath, open_file
from samesong._util.paths import as_text
from samesong.da_tacos.layout import METADATA, PARTS, Place, place_of, split_folder
from samesong.errors import InputError
from samesong.types import Track

MAX_METADATA_BYTES = 256 << 20

Metadata = dict[str, dict[str, dict[str, Any]]]  # work, performance, field

_NESTED = re.compile(rb'(\xef\xbb\xbf)?(\s*\{\s*"(\\.|[^"\\])*"\s*:){2}\s*\{')


def is_collection(path: FilePath) -> bool:
    path = _absolute(path)
    if os.path.isdir(path):  # noqa: PTH112  (never raises)
        return any(_files(_part_folders(path))) or any(map(_is_metadata, _metadata_files(path)))
    return _is_metadata(path)


def read_collection(path: FilePath) -> Iterator[tuple[Track, str | None]]:
    """List the tracks of a Da-TACOS collection.

    Args:
        path: A folder, which gives the tracks that have files. Or a metadata file, which gives all that it
            lists, each with its file where that lies near by.

    Yields:
        Each track with its work. Its id is its performance's, and its path is one of its feature files.

    Raises:
        InputError: There are no tracks, or the metadata is not valid.

    Examples:
        >>> metadata = {"W_1": {"P_7": {"perf_title": "Paper Moon"}}}
        >>> _ = Path("mine_metadata.json").write_text(json.dumps(metadata))
        >>> [(track.id, track.title, work) for track, work in read_collection("mine_metadata.json")]
        [('P_7', 'Paper Moon', 'W_1')]
    """
    path = _absolute(path)
    if path.is_dir():
        files = _first_files(_part_folders(path))
        subsets = {place.subset for place in files}  # the download holds the metadata of both
        found = _metadata_files(path.parent if _is_part(path) else path)
        sources = [file for file in found if (_subset(file) in subsets if files else _is_metadata(file))]
    else:
        near = _part_folders(path.parent) or _part_folders(path.parent.parent)
        files, sources = _first_files(near), [path]
    paths = {(place.work, place.performance): file for place, file in files.items()}
    listed = {
        (work, performance): fields
        for source in sources
        for work, performances in read_metadata(source).items()
        for performance, fields in performances.items()
    }
    chosen = sorted(paths) if paths and path.is_dir() else list(listed)
    if not chosen:
        raise InputError("there are no Da-TACOS tracks here")
    for names in chosen:
        yield _track(*names, paths.get(names), listed.get(names, {}))


def read_metadata(path: Path) -> Metadata:
    with open_file(path) as file:
        if path.stat().st_size > MAX_METADATA_BYTES:
            raise InputError(f"{path.name} is larger than the limit of {MAX_METADATA_BYTES >> 20} MiB")
        try:
            works = json.load(file)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path.name} is not valid JSON: {error}") from error
    if not isinstance(works, dict) or not all(
        isinstance(work, dict) and all(isinstance(fields, dict) for fields in work.values())
        for work in works.values()
    ):
        raise InputError(f"{path.name} does not map works to performances, and those to their fields")
    return works


def _track(
    work: str, performance: str, file: Path | None, fields: dict[str, Any]
) -> tuple[Track, str | None]:
    """The work's own title and artist would give the label away, so they are not read."""

    def text(name: str) -> str | None:
        return None if fields.get(name) in (None, "") else str(fields[name])

    year = re.match(r"\d{4}", text("release_year") or "")
    track = Track(
        text("perf_id") or performance,
        as_text(file) if file else None,
        text("perf_title"),
        text("perf_artist"),
        year=int(year[0]) if year else None,
    )
    return track, text("work_id") if "work_id" in fields else work


def _absolute(path: FilePath) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  (removes "..", and leaves links as they are)


def _is_part(folder: Path) -> bool:
    return split_folder(folder.name) is not None and any(_files([folder]))


def _part_folders(folder: Path) -> list[Path]:
    """The folder itself, or those within it. The whole tracks come first."""
    found = [folder] if _is_part(folder) else sorted(folder.glob("[!.]*_*"))
    parts = {path: PARTS.index(named[1]) for path in found if (named := split_folder(path.name))}
    return sorted(parts, key=parts.__getitem__)


def _files(folders: list[Path]) -> Iterator[tuple[Place, Path]]:
    files = (file for folder in folders for file in folder.glob("[!.]*/[!.]*.h5"))
    return ((place, file) for file in files if (place := place_of(file)))


def _first_files(folders: list[Path]) -> dict[Place, Path]:
    return dict(reversed(list(_files(folders))))


def _metadata_files(folder: Path) -> list[Path]:
    patterns = (f"[!.]*{METADATA}", f"*metadata/[!.]*{METADATA}")
    return sorted(file for pattern in patterns for file in folder.glob(pattern))


def _subset(metadata: Path) -> str:
    return metadata.name.removesuffix(METADATA)


def _is_metadata(path: Path) -> bool:
    """A manifest in JSON has no objects three deep."""
    if path.suffix.lower() != ".json":
        return False
    try:
        with open_file(path) as file:
            return _NESTED.match(file.read(8192)) is not None
    except InputError:
        return False
