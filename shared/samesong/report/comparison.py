"""Compares two recordings, and plots the match."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from samesong.audio.content import FilePath
from samesong.errors import InputError
from samesong.features.descriptors import TONAL
from samesong.options import parse_model, parse_signals
from samesong.ranking.verify import compare_subjects
from samesong.report.figure import Picture, draw
from samesong.report.recordings import Recording, fetch
from samesong.report.similarity import aligned_paths, cross_similarity
from samesong.report.target import PLOT, check_target
from samesong.subjects import file_subject
from samesong.types import SIGNALS, Match, Track

if TYPE_CHECKING:
    from samesong.api import Catalog
    from samesong.remote import Client

_VERDICTS = {"duplicate": "Duplicate", "cover": "Cover", "possible": "Possible cover", "none": "No match"}


def plot_comparison(
    a: FilePath,
    b: FilePath,
    file: FilePath,
    *,
    catalog: "Catalog | Client | None" = None,
    use: str | Iterable[str] = SIGNALS,
    transcribe: bool | str = False,
) -> Match:
    """`compare` two audio files, or two ids in `catalog`, and draw the match in a PNG, SVG or PDF file."""
    signals = parse_signals(use)
    if "audio" not in signals:
        raise InputError("a plot shows the audio, so the signals must include it")
    if catalog is None:
        check_target(file, PLOT, (a, b))
        subjects = [file_subject(path, signals, model=parse_model(transcribe)) for path in (a, b)]
        match = compare_subjects(subjects[0], subjects[1], signals)
        first, second = (Recording.of(one.track, one.sets.get(TONAL)) for one in subjects)
    else:
        if transcribe:
            raise InputError("only files are transcribed: `reindex` transcribes stored tracks")
        found = fetch(catalog, {str(a), str(b)})
        check_target(file, PLOT, (one.file() for one in found.values()))
        match = catalog.compare(str(a), str(b), use=signals)
        first, second = found[str(a)], found[str(b)]
    draw(picture_of(match, first, second), file)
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
    shift = match.semitones or 0
    key = f"{abs(shift)} semitone{'s' * (abs(shift) > 1)} {'higher' if shift > 0 else 'lower'}"
    return f"B is {key if shift else 'in the same key'}, at {match.tempo_ratio:.2f} × the tempo"
