"""Compares two recordings, and plots the match."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from samesong._util.inputs import FilePath
from samesong._util.outputs import PLOT, check_target
from samesong.api import Catalog
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError
from samesong.features.descriptors import TONAL
from samesong.ingest.job import Recipe
from samesong.matching.comparing import file_subjects
from samesong.matching.methods import Method, parse_verifier
from samesong.matching.options import parse_signals
from samesong.matching.queries import stored_subject
from samesong.matching.subject import Subject
from samesong.matching.verify import compare_subjects
from samesong.report.figure import Picture, draw
from samesong.report.recordings import Recording, fetch
from samesong.report.similarity import aligned_paths, cross_similarity
from samesong.types import SIGNALS, Match, Track

if TYPE_CHECKING:
    from samesong.remote import Client

_VERDICTS = {"duplicate": "Duplicate", "cover": "Cover", "possible": "Possible cover", "none": "No match"}


def plot_comparison(
    a: FilePath,
    b: FilePath,
    file: FilePath,
    *,
    catalog: "Catalog | Client | None" = None,
    use: str | Iterable[str] = SIGNALS,
    method: str | None = None,
    chroma: str | None = None,
    transcribe: bool | str = False,
    settings: FeatureSettings | None = None,
) -> Match:
    """`compare` two audio files, or two ids in `catalog`, and draw the match in a PNG, SVG or PDF file."""
    signals, verifier = parse_signals(use), parse_verifier(method, chroma)
    subjects = []
    if "audio" not in signals:
        raise InputError("a plot shows the audio, so the signals must include it")
    if catalog is None:
        check_target(file, PLOT, (a, b))
        subjects = file_subjects((a, b), signals, Recipe.of(transcribe, verifier.sets, settings))
        match = compare_subjects(subjects[0], subjects[1], signals, verifier)
        first, second = (Recording.of(one.track, one.sets.get(TONAL)) for one in subjects)
    else:
        if transcribe:
            raise InputError("only files are transcribed: `reindex` transcribes stored tracks")
        found = fetch(catalog, {str(a), str(b)})
        check_target(file, PLOT, (one.file() for one in found.values()))
        match = catalog.compare(str(a), str(b), use=signals, method=method, chroma=chroma)
        first, second = found[str(a)], found[str(b)]
        if verifier.measure and isinstance(catalog, Catalog):
            subjects = [stored_subject(catalog.store, str(id), signals, verifier) for id in (a, b)]
    picture = picture_of(match, first, second)
    draw(_by_method(picture, verifier, subjects) if verifier.measure else picture, file)
    return match


def picture_of(match: Match, first: Recording, second: Recording) -> Picture:
    if not (first.seconds and second.seconds):
        raise InputError(f"{(second if first.seconds else first).track.id!r} has no audio to plot")
    ours, theirs = first.frames, second.frames
    matrix = None if ours is None or theirs is None else cross_similarity(match, ours, theirs)
    return Picture(
        matrix,
        (first.seconds, second.seconds),
        aligned_paths(match, ours, theirs),
        (f"A: {_name(first.track)}", f"B: {_name(second.track)}"),
        f"{_VERDICTS[match.verdict]}, score {match.score:.2f}",
        _relation(match),
        path_name="closest" if match.verdict == "none" else "aligned",
        scale_name="similarity (z-score)",
        levels=None if matrix is None else _levels(matrix),
    )


def _by_method(picture: Picture, verifier: Method, subjects: Sequence[Subject]) -> Picture:
    """With the method's own cross-recurrence and path, where it has them."""
    from samesong.research.baselines.verifier import view_of

    picture = replace(picture, title=f"{picture.title} by {verifier.name}")
    view = view_of(verifier, *(one.sets for one in subjects)) if subjects else None
    if not (view and view.matches.size):
        return picture
    middles = view.query_spans.mean(axis=1), view.match_spans.mean(axis=1)
    # Beats are uneven, so the cells are laid on an even grid. Past the first and the last there are none.
    cells = (
        np.rint(
            np.interp(np.linspace(0, seconds, 2 * len(times)), times, np.arange(len(times)), -1, -1)
        ).astype(int)
        for times, seconds in zip(middles, picture.seconds, strict=True)
    )
    path = np.stack([times[steps] for times, steps in zip(middles, view.path.T, strict=True)], axis=1)
    matrix = np.pad(view.matches, (0, 1))[np.ix_(*cells)].view(np.uint8)
    return replace(picture, matrix=matrix, paths=[path] if len(path) else [], scale_name="", levels=(0, 1.3))


def _levels(matrix: np.ndarray) -> tuple[float, float]:
    """Chance is left blank. It scores higher in long recordings, where each cell is the best of many."""
    chance = max(0.5, float(np.median(matrix)))
    return chance, max(chance + 2.5, 0.8 * float(matrix.max()))


def _name(track: Track) -> str:
    if track.title:
        return " – ".join(filter(None, (track.artist, track.title)))
    return Path(track.id).name if track.id == track.path else track.id


def _relation(match: Match) -> str:
    if match.tempo_ratio is None:
        return "No audio aligns"
    if (shift := match.semitones) is None:
        return f"B is at {match.tempo_ratio:.2f} × the tempo"
    key = f"{abs(shift)} semitone{'s' * (abs(shift) > 1)} {'higher' if shift > 0 else 'lower'}"
    return f"B is {key if shift else 'in the same key'}, at {match.tempo_ratio:.2f} × the tempo"
