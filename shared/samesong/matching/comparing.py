"""Compares two files, with no catalog."""

from collections.abc import Collection, Iterable
from functools import partial

from samesong._util.inputs import FilePath
from samesong._util.parallel import in_threads, one_blas_thread
from samesong.da_tacos.settings import FeatureSettings
from samesong.ingest.job import Recipe
from samesong.matching.methods import parse_verifier
from samesong.matching.options import parse_signals
from samesong.matching.queries import file_subject
from samesong.matching.subject import Subject
from samesong.matching.verify import compare_subjects
from samesong.types import SIGNALS, Match, Signal


def compare(
    a: FilePath,
    b: FilePath,
    *,
    use: str | Iterable[str] = SIGNALS,
    method: str | None = None,
    chroma: str | None = None,
    as_size: int | None = None,
    transcribe: bool | str = False,
    settings: FeatureSettings | None = None,
) -> Match:
    """Say whether two files are versions of one song, with no catalog.

    Args:
        a: The query: an audio file, or precomputed chroma.
        b: The file that is judged as a match of `a`.
        use: The signals to compare: "audio", "title" and "lyrics". Text comes from tags and lyrics files.
        method: A published method, such as "qmax", to judge the audio in place of samesong's own.
        chroma: The kind that such a method reads: "crema" (the default), "hpcp" or "cens".
        as_size: Judge as in a catalog of this many tracks. The default is 1,000.
        transcribe: Transcribe the sung words too. A string names the Whisper model.
        settings: Describes precomputed chroma, and chooses the beat tracker.

    Returns:
        The match, whatever its verdict. Its semitones and tempo ratio are those of `b` relative to `a`.

    Raises:
        InputError: A file cannot be used, or an option is not valid.
        SamesongError: An option needs an extra that is not installed.

    Examples:
        >>> match = samesong.compare("Music/original.wav", "Music/cover.wav")
        >>> match.semitones, round(match.tempo_ratio, 1)
        (2, 1.1)
        >>> samesong.compare("Music/original.wav", "Music/unrelated.wav").verdict
        'none'
    """
    signals, verifier = parse_signals(use), parse_verifier(method, chroma)
    first, second = file_subjects((a, b), signals, Recipe.of(transcribe, verifier.sets, settings))
    return compare_subjects(first, second, signals, verifier, as_size)


def file_subjects(files: Iterable[FilePath], use: Collection[Signal], recipe: Recipe) -> list[Subject]:
    """Extract the files in parallel threads, or in turn for transcripts and Da-TACOS features."""
    with one_blas_thread:
        threads = 1 if recipe.model or recipe.features else None
        return list(in_threads(partial(file_subject, use=use, recipe=recipe), files, threads))
