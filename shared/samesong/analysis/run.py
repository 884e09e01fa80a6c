"""Runs the studies on a labelled set."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from samesong._util.inputs import FilePath, is_precomputed
from samesong.analysis.profile import Profile, essentia_fault, profiles
from samesong.analysis.studies import STUDIES, Study
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError
from samesong.ingest.tables import Layout
from samesong.research.evaluation.datasets import read_labelled
from samesong.types import AddResult, Track


def analyze(
    manifest: FilePath,
    *,
    tracks: Sequence[FilePath] = (),
    settings: FeatureSettings | None = None,
    jobs: int | None = None,
    layout: Layout | None = None,
    progress: Callable[[AddResult, int], None] | None = None,
) -> dict[str, Study]:
    """Study how covers differ in key, tempo, structure, timing and tags, beside how non-covers do.

    A track with no label could be a cover of any other, so it is not read. Tracks that fail are left out.

    Args:
        manifest: A manifest with a `work` column, a SecondHandSongs list, or a Da-TACOS folder.
        tracks: Files that give the paths of the labelled ids.
        settings: Describes precomputed chroma, and chooses the beat tracker, the tagger and the cache.
        jobs: The number of cores to use. The default is all.
        layout: The manifest's encoding and column names.
        progress: Called with what became of each track, and the number of tracks.

    Returns:
        The studies by name. One whose features are missing says so in `not_run`.

    Raises:
        InputError: The usable tracks hold no pair of covers, or no pair of non-covers.

    Examples:
        >>> settings = samesong.FeatureSettings(beats="librosa")
        >>> tempo = samesong.analyze("tracks.csv", settings=settings, jobs=1)["tempo"]
        >>> len(tempo.covers), len(tempo.non_covers)
        (2, 8)
    """
    settings = settings or FeatureSettings()
    labelled = read_labelled(Path(manifest), layout or Layout(), tracks=[Path(file) for file in tracks])
    faults = [item for item in labelled.items if isinstance(item, AddResult)]
    listed = zip(labelled.items, labelled.works, strict=True)
    chosen = [(item, work) for item, work in listed if work and isinstance(item, Track)]
    paths = labelled.files((track for track, _ in chosen), faults.append)
    works = {track.id: work for track, work in chosen if track.id in paths}
    if not paths:
        raise InputError(
            "no labelled track has a local audio or feature file: give paths here or in --tracks"
        )

    def report(result: AddResult) -> None:
        if progress:
            progress(result, len(paths) + len(faults))

    for fault in faults:
        report(fault)
    _check_pairs(works.values())
    found: dict[str, Profile] = {}
    for id, profile in profiles(paths, settings, jobs):
        if isinstance(profile, InputError):
            report(labelled.failure(id, profile))
        else:
            found[id] = profile
            report(AddResult(id, "added"))
    _check_pairs(works[id] for id in found)
    ordered = [(found[id], works[id]) for id in sorted(found)]  # so that the order of rows decides nothing
    audio = not all(is_precomputed(paths[id]) for id in found)
    return {study.name: _with_remedy(study, audio, settings) for study in (run(ordered) for run in STUDIES)}


def _check_pairs(works: Iterable[str]) -> None:
    sizes = Counter(works)
    if max(sizes.values(), default=0) < 2:
        raise InputError("no work has two usable tracks, so there are no covers to study")
    if len(sizes) < 2:
        raise InputError("all usable tracks are of one work, so there are no non-covers to compare with")


def _with_remedy(study: Study, audio: bool, settings: FeatureSettings) -> Study:
    if not study.not_run:
        return study
    remedy = None
    if not audio and not study.tracks:
        remedy = "give audio, or Da-TACOS files that hold this feature"
    elif audio and study.name == "key":
        remedy = essentia_fault()
    elif audio and study.name == "tags" and settings.tagger is None:
        remedy = "name an ONNX model with --tagger"
    return replace(study, not_run=f"{study.not_run}: {remedy}") if remedy else study
