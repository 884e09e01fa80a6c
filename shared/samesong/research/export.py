"""Makes a Da-TACOS folder of a user's tracks. A run that was cut short goes on where it stopped."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from samesong._util.inputs import content_hash, is_precomputed
from samesong._util.parallel import cores
from samesong._util.paths import as_text
from samesong._util.workers import run_in_order
from samesong.da_tacos.cache import entry_key
from samesong.da_tacos.collection import is_collection, read_collection
from samesong.da_tacos.featureset import Name
from samesong.da_tacos.layout import FEATURES, SINGLE, Place
from samesong.da_tacos.listing import Listing
from samesong.da_tacos.loading import Loading, require
from samesong.da_tacos.precomputed import sibling_files
from samesong.da_tacos.settings import FeatureSettings
from samesong.da_tacos.writing import holds, read_origins, write_parts
from samesong.errors import InputError, SamesongError
from samesong.ingest.manifest import is_manifest
from samesong.ingest.sources import read_rows, read_sources
from samesong.ingest.tables import Layout
from samesong.research.evaluation import datasets
from samesong.types import AddResult, Outcome, Track

Row = tuple[Track | AddResult, str | None]  # a track and its work, or why there is none


def read_works(sources: Iterable[Path], layout: Layout, output: Path) -> Iterator[Row]:
    """From audio, precomputed files, folders of audio, manifests and Da-TACOS folders.

    A folder that is also the output is read for its audio, whatever an earlier run has left in it.
    """
    loose = []
    for source in sources:
        try:
            if is_collection(source) and not (output.exists() and output.samefile(source)):
                yield from read_collection(source)
            elif is_precomputed(source):
                yield Track(as_text(source), as_text(source)), None
            elif is_manifest(source) and not source.is_dir():
                yield from read_rows(source, layout)
            else:
                loose.append(source)
        except InputError as error:
            yield AddResult(as_text(source), "failed", str(error)), None
    yield from ((track, None) for track in read_sources(loose, layout))


def has_audio(rows: Iterable[Row]) -> bool:
    return datasets.has_audio(track for track, _ in rows)


def export(
    rows: Sequence[Row],
    listing: Listing,
    parts: Collection[str],
    settings: FeatureSettings,
    *,
    single: bool = True,
    jobs: int | None = None,
) -> Iterator[AddResult]:
    """A result for each row. `single` picks the layout with one file a track."""
    if has_audio(rows):
        require(_names(parts), settings)
    placed: dict[str, tuple[Path, Place]] = {}
    for track, work in rows:
        try:
            if isinstance(track, AddResult):
                yield track
            elif track.id in placed:
                raise InputError("the id was already given")
            else:
                placed[track.id] = datasets.track_file(track), listing.enter(track, work)
        except InputError as error:
            yield AddResult(track.id, "failed", str(error))
    try:
        listing.save()  # first, so that no file is ever without its id
        planned = (_plan(path, place, parts, settings, single) for path, place in placed.values())
        outcomes = run_in_order(planned, min(jobs or cores(), len(placed)))
        for id, outcome in zip(placed, outcomes, strict=True):
            if isinstance(outcome, InputError):
                listing.drop_if_unwritten(id)
                yield AddResult(id, "failed", str(outcome))
            else:
                yield AddResult(id, *outcome)
        listing.save()
    except OSError as error:
        raise SamesongError(f"cannot write in {listing.root}: {error.strerror}") from error


@dataclass(frozen=True, slots=True)
class _Export:
    """`stale` holds, for each file to write, its parts and their origins."""

    loading: Loading
    place: Place
    stale: dict[Path, dict[str, str]]
    outcome: Outcome = "added"  # if something is written
    partly_done: bool = False

    def run(self) -> tuple[Outcome, str | None]:
        if self.partly_done and not self.stale:
            return "unchanged", None
        features, written = self.loading.run(), False
        for path, origins in self.stale.items():
            if held := {part: origin for part, origin in origins.items() if holds(features, part)}:
                write_parts(path, self.place, features, held)
                written = True
        if not (written or self.partly_done):
            raise InputError("the file holds none of the features asked for")
        return self.outcome if written else "unchanged", features.warning


def _plan(
    path: Path, place: Place, parts: Collection[str], settings: FeatureSettings, single: bool
) -> tuple[_Export, bool]:
    try:
        loading = Loading.plan(path, _names(parts), settings)
        origins = _origins(loading, parts)
        files = {part: place.file(SINGLE if single else part) for part in origins}
        there = {file: read_origins(file) for file in set(files.values())}
    except InputError as error:
        return _Export(Loading(path, frozenset(), settings, {}, fault=str(error)), place, {}), False
    todo = [part for part, origin in origins.items() if there[files[part]].get(part) != origin]
    stale: dict[Path, dict[str, str]] = {}
    for part in todo:
        stale.setdefault(files[part], {})[part] = origins[part]
    outcome: Outcome = "updated" if any(there.values()) else "added"
    return _Export(loading.narrowed(_names(todo)), place, stale, outcome, len(todo) < len(origins)), bool(
        todo
    )


def _origins(loading: Loading, parts: Collection[str]) -> dict[str, str]:
    if loading.fault:
        raise InputError(loading.fault)
    if not is_precomputed(loading.path):
        return {part: loading.keys[FEATURES[part][0]] for part in parts if FEATURES[part][0] in loading.keys}
    stated = f"{content_hash(loading.path)} {loading.settings.frame_rate} {loading.settings.first_pitch}"
    beside = {part: map(content_hash, sibling_files(loading.path, FEATURES[part])) for part in parts}
    return {part: entry_key(" ".join(contents), stated) for part, contents in beside.items()}


def _names(parts: Iterable[str]) -> list[Name]:
    return [name for part in parts for name in FEATURES[part]]
