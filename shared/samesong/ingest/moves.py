"""Finds the files that were moved or renamed, among tracks whose id is their path.

A file has moved when its bytes are at a new path and no longer at the old one, on the same drive as before.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from samesong._util.inputs import content_hash
from samesong._util.paths import local_path
from samesong.catalog.database import pages
from samesong.catalog.renaming import Move
from samesong.catalog.store import Record, Store
from samesong.errors import InputError
from samesong.ingest.drives import drive_stamp, is_same_drive, is_untouched, without_id
from samesong.types import Track

_FEW = 20  # files, which are hashed sooner than every stored size is read


class Sighting(NamedTuple):
    """What is at a path. `stamp` is from `drive_stamp`."""

    content: str
    stamp: str


def sight(path: Path, stored: Record | None = None, seen: Sighting | None = None) -> Sighting:
    """Hashes the file, unless it is untouched since it was `stored` or `seen`. Raises `InputError`."""
    stamp = drive_stamp(path)
    is_stored = stored and is_untouched(stored.stamp or "", stamp)
    if is_stored and stored and stored.content and local_path(stored.track.path or "") == path:
        return Sighting(stored.content, stamp)
    return seen if seen and seen.stamp == stamp else Sighting(content_hash(path), stamp)


def find_moves(store: Store, tracks: Sequence[Track]) -> tuple[list[Move], dict[str, Sighting]]:
    """The moves that end at these tracks, and by id the files that were hashed to find them."""
    moves: list[Move] = []
    seen: dict[str, Sighting] = {}
    stamps = dict(_touched(store, [track.id for track in tracks if track.id == track.path]))
    if len(stamps) > _FEW:
        sizes = set(map(_size, store.file_stamps()))
        stamps = {id: stamp for id, stamp in stamps.items() if _size(stamp) in sizes}
    for id in stamps:
        with suppress(InputError):  # adding will report it
            seen[id] = sight(local_path(id))
    arrivals, sighted = list(seen), {without_id(one.stamp) for one in seen.values()}
    while arrivals:
        known, taken = set(seen), {move.old for move in moves}
        for page in pages(arrivals):
            holders = store.by_content({seen[id].content for id in page})
            left = [one for one in holders if one.track.id not in taken and _has_left(one, seen, sighted)]
            settled = {(one.track.id, one.content) for one in holders}
            moves += _pair(left, [id for id in page if (id, seen[id].content) not in settled], seen)
            taken = {move.old for move in moves}
        # The other half of a swap has moved too, even if it was not named.
        arrivals = sorted((seen.keys() - known) & taken)
    return moves, seen


def _touched(store: Store, ids: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The ids and stamps of the files that are new, or not as they were stored."""
    for page in pages(ids) if ids and store.counters().size.with_audio else ():
        stored = {record.track.id: record.stamp for record in store.by_id(page)}
        for id in page:
            with suppress(InputError):
                if not is_untouched(stored.get(id) or "", stamp := drive_stamp(local_path(id))):
                    yield id, stamp


def _has_left(record: Record, seen: dict[str, Sighting], sighted: Container[str]) -> bool:
    """Whether a track's bytes are surely no longer at its path. Notes in `seen` what is there instead."""
    id = record.track.id
    if id != record.track.path or not (record.stamp and is_same_drive(local_path(id), record.stamp, sighted)):
        return False
    try:
        local_path(id).lstat()
        now = sight(local_path(id), record, seen.get(id))
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, InputError):
        return False
    if now.content != record.content:
        seen[id] = now
    return now.content != record.content


def _pair(left: Sequence[Record], arrivals: Sequence[str], seen: dict[str, Sighting]) -> list[Move]:
    """Of identical files, those of one name are paired first, and the rest in the order of their paths."""
    moves: dict[str, Move] = {}
    for by_name in (True, False):
        taken = {move.old for move in moves.values()}
        waiting: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for id, content in sorted(((one.track.id, one.content) for one in left), reverse=True):
            if id not in taken:
                waiting[content, Path(id).name if by_name else ""].append(id)
        for id in sorted(set(arrivals) - moves.keys()):
            if olds := waiting[seen[id].content, Path(id).name if by_name else ""]:
                moves[id] = Move(olds.pop(), id, *seen[id])
    return list(moves.values())


def _size(stamp: str) -> str:
    return stamp.partition(":")[0]
