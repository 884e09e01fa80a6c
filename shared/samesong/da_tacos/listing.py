"""The metadata of a folder that is being written. It gives users' ids and works names that any disk takes."""

import hashlib
import json
import re
from pathlib import Path

from samesong._util.atomic import replacing
from samesong.da_tacos.collection import read_metadata
from samesong.da_tacos.layout import METADATA, PARTS, Place
from samesong.errors import InputError
from samesong.types import Track

_SAFE = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][\w-]{0,99}", re.IGNORECASE | re.ASCII)


def is_safe_name(name: str) -> bool:
    return _SAFE.fullmatch(name) is not None


class Listing:
    """The keys are the names on disk. `perf_id` and `work_id` are as the user gave them."""

    def __init__(self, root: Path, subset: str) -> None:
        self.root, self.subset = root, subset
        self.path = root / "da-tacos_metadata" / f"{subset}{METADATA}"
        self._works = read_metadata(self.path) if self.path.exists() else {}
        self._places: dict[str, Place] = {}  # by id
        self._folders: dict[str | None, str] = {}  # by work
        for folder, performances in self._works.items():
            for name, fields in performances.items():
                if not (fields.get("samesong") and is_safe_name(folder) and is_safe_name(name)):
                    raise InputError(f"{self.path} is in the way, and samesong did not write it")
                self._places[fields["perf_id"]] = Place(root, subset, folder, name)
                self._folders[fields["work_id"]] = folder
        self._work_names = set(map(str.lower, self._works))
        self._track_names = {place.performance.lower() for place in self._places.values()}

    def enter(self, track: Track, work: str | None) -> Place:
        """A track keeps its place from run to run. One with no work has a folder of its own."""
        place = self._places.get(track.id)
        if place and (before := self._works[place.work][place.performance]["work_id"]) != work:
            if _has_files(place):
                raise InputError(f"it is in the output already, with the work {before!r} and not {work!r}")
            self.drop_if_unwritten(track.id)
            place = None
        if place is None:
            if work is None or work not in self._folders:
                self._folders[work] = _new_name(work or f"no-work-{track.id}", self._work_names)
            place = Place(self.root, self.subset, self._folders[work], _new_name(track.id, self._track_names))
            self._places[track.id] = place
        self._works.setdefault(place.work, {})[place.performance] = {
            "perf_id": track.id,
            "work_id": work,
            "perf_title": track.title or "",
            "perf_artist": track.artist or "",
            "release_year": "" if track.year is None else f"{track.year:04}",
            "samesong": 1,
        }
        return place

    def drop_if_unwritten(self, id: str) -> None:
        if not _has_files(place := self._places[id]):
            del self._works[place.work][place.performance], self._places[id]
            self._track_names.discard(place.performance.lower())

    def save(self) -> None:
        """Raises `OSError`."""
        if works := {folder: performances for folder, performances in self._works.items() if performances}:
            with replacing(self.path) as draft:
                draft.write_text(json.dumps(works, indent=1))
        else:
            self.path.unlink(missing_ok=True)


def _has_files(place: Place) -> bool:
    return any(place.file(part).exists() for part in PARTS)


def _new_name(text: str, taken: set[str]) -> str:
    """The text if it is safe and, whatever its case, free. Otherwise its last words, and its hash."""
    name = text
    while not is_safe_name(name) or name.lower() in taken:
        words = "-".join(re.findall("[A-Za-z0-9]+", text))[-60:].lstrip("-")
        name = f"{words}-{hashlib.sha256(name.encode()).hexdigest()[:10]}".lstrip("-")
    taken.add(name.lower())
    return name
