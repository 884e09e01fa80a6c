"""Compares two recordings, and plots the match."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from samesong._util.inputs import FilePath
from samesong._util.outputs import PLOT, check_target
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError
from samesong.features.descriptors import TONAL
from samesong.ingest.job import Recipe
from samesong.matching.comparing import file_subjects
from samesong.matching.methods import Method
from samesong.matching.protocol import CatalogLike, parse_options
from samesong.matching.subject import Subject
from samesong.matching.verify import compare_subjects
from samesong.report.figure import Picture, draw
from samesong.report.recordings import Recording
from samesong.report.similarity import aligned_paths, cross_similarity
from samesong.types import SIGNALS, Match, Track

_VERDICTS = {"duplicate": "Duplicate", "cover": "Cover", "possible": "Possible cover", "none": "No match"}


def plot_comparison(
    a: FilePath,
    b: FilePath,
    file: FilePath,
    *,
    catalog: CatalogLike | None = None,
    use: str | Iterable[str] = SIGNALS,
    as_size: int | None = None,
    method: str | None = None,
    chroma: str | None = None,
    transcribe: bool | str = False,
    settings: FeatureSettings | None = None,
) -> Match:
    """Compare two recordings, and draw their cross-similarity with the paths that align.

    Args:
        a: An audio or chroma file, or an id in `catalog`.
        b: The one to describe relative to it.
        file: A .png, .svg or .pdf file. One that exists is replaced only by a complete one.
        catalog: A `Catalog` or a `Client`, to take `a` and `b` as ids.
        use: The signals to match on. They must include the audio.
        as_size: Score as in a catalog of this many tracks. By default, 1,000.
        method: A published method to judge the audio. The plot shows its cross-recurrence, if it has one.
        chroma: What that method reads.
        transcribe: For files: True for the default Whisper model, or a model's name or folder.
        settings: For files: how to read chroma, and compute what the method reads.

    Returns:
        What `compare` gives.

    Raises:
        InputError: A recording or an option cannot be used, or the file cannot be written.

    Examples:
        >>> plot_comparison("original", "cover", "match.svg", catalog=catalog).verdict
        'cover'
        >>> "B is 2 semitones higher" in Path("match.svg").read_text("utf-8")
        True
    """
    options = parse_options(use, method, chroma, as_size)
    signals, verifier = options.use, options.method
    if "audio" not in signals:
        raise InputError("a plot shows the audio, so the signals must include it")
    if catalog is None:
        check_target(file, PLOT, (a, b))
        subjects = file_subjects((a, b), signals, Recipe.of(transcribe, verifier.sets, settings))
        match = compare_subjects(subjects[0], subjects[1], signals, verifier, as_size)
    else:
        if transcribe:
            raise InputError("only files are transcribed: `reindex` transcribes stored tracks")
        found = catalog.subjects((str(a), str(b)), (TONAL, *verifier.sets))
        check_target(file, PLOT, (Recording(one.track).file() for one in found.values()))
        match = catalog.compare(str(a), str(b), use=signals, as_size=as_size, method=method, chroma=chroma)
        subjects = [found[str(a)], found[str(b)]]
    picture = picture_of(match, *(Recording.of(one.track, one.sets.get(TONAL)) for one in subjects))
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
    view = view_of(verifier, *(one.sets for one in subjects))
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
