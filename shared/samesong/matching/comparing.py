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
    """File `b` as a match of file `a`, judged as in a catalog of 1,000 tracks."""
    signals, verifier = parse_signals(use), parse_verifier(method, chroma)
    first, second = file_subjects((a, b), signals, Recipe.of(transcribe, verifier.sets, settings))
    return compare_subjects(first, second, signals, verifier, as_size)


def file_subjects(files: Iterable[FilePath], use: Collection[Signal], recipe: Recipe) -> list[Subject]:
    """Side by side, unless the recipe asks for more: not all the libraries for that can share threads."""
    with one_blas_thread:
        threads = 1 if recipe.model or recipe.features else None
        return list(in_threads(partial(file_subject, use=use, recipe=recipe), files, threads))
