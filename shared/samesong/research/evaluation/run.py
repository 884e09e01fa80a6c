"""Evaluates methods on a labelled set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

from samesong._util.inputs import FilePath, is_precomputed
from samesong._util.outputs import check_folder
from samesong.catalog.database import Location
from samesong.da_tacos.featureset import Name
from samesong.da_tacos.loading import load_many, require
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError
from samesong.ingest.options import parse_model
from samesong.ingest.tables import Layout
from samesong.matching.methods import CHROMAS, OWN, Method, parse_chromas, parse_methods
from samesong.matching.options import check_evaluation_size, parse_signals
from samesong.research.evaluation import export
from samesong.research.evaluation.datasets import has_audio, read_labelled
from samesong.research.evaluation.metrics import Metrics, summarise
from samesong.research.evaluation.scored import Scored
from samesong.research.evaluation.trial import Trial, with_versions
from samesong.types import SIGNALS, AddResult


def evaluate(
    manifest: FilePath,
    *,
    method: str | Iterable[str] = OWN.name,
    chroma: str | Iterable[str] | None = None,
    use: str | Iterable[str] = SIGNALS,
    as_size: int | None = None,
    transcribe: bool | str = False,
    sample: int | None = None,
    catalog: Location | None = None,
    tracks: Sequence[FilePath] = (),
    musixmatch: Sequence[FilePath] = (),
    output: FilePath | None = None,
    settings: FeatureSettings | None = None,
    layout: Layout | None = None,
    jobs: int | None = None,
    report: Callable[[AddResult], None] | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> list[Metrics]:
    """Measure how well methods find the versions in a labelled set.

    Each track that has another version is queried against all the rest. Tracks and methods that fail are
    left out. An interrupted run resumes when it is called again.

    Args:
        manifest: A manifest with a `work` column, a SecondHandSongs list, or a Da-TACOS folder.
        method: One or more names. "samesong" is the query path, and "shortlist" its candidate stage alone.
        chroma: The kinds that the published audio methods run on: "crema", "hpcp" or "cens".
        use: The signals that samesong's own method compares: "audio", "title" and "lyrics".
        as_size: Give verdicts as in a catalog of this many tracks. No tracks are added to the set.
        transcribe: Transcribe the sung words for samesong's own method. A string names the Whisper model.
        sample: Run only this many queries, chosen by a fixed seed.
        catalog: For "samesong" and "shortlist": add the tracks here. Its other tracks count as unrelated.
        tracks: Files that describe the labelled ids, and add unlabelled tracks.
        musixmatch: Bags of words in musiXmatch's format, for the published text methods.
        output: A folder for the score matrices and the table of results.
        settings: Describes precomputed chroma, and chooses the beat tracker and the cache.
        layout: The manifest's encoding and column names.
        jobs: The number of cores to use. The default is all.
        report: Called once with each failure or warning.
        progress: Called with a phase's name, its number of steps, and the number done.

    Returns:
        The metrics of each method in the order given, on each chroma where it reads one.

    Raises:
        InputError: The set has no versions to find, an option is not valid, or the only method fails.
        SamesongError: A method needs an extra that is not installed.

    Examples:
        >>> results = samesong.evaluate("tracks.csv", method="samesong,qmax", use="audio", jobs=1)
        >>> [(result.method, result.queries, result.map) for result in results]
        [('samesong', 4, 1.0), ('qmax', 4, 1.0)]
    """
    methods, signals = parse_methods(method), parse_signals(use)
    chromas = None if chroma is None else parse_chromas(chroma)
    check_evaluation_size(methods, as_size)
    if sample is not None and sample < 1:
        raise InputError("a sample is of one query or more")
    labelled = read_labelled(
        Path(manifest), layout or Layout(), tracks=[*map(Path, tracks)], musixmatch=[*map(Path, musixmatch)]
    )
    told: set[tuple[str, str | None]] = set()

    def tell(result: AddResult) -> None:
        if report and result.message and (result.id, result.message) not in told:
            told.add((result.id, result.message))
            report(result)

    settings, step, model = (
        settings or FeatureSettings(),
        progress or (lambda *_: None),
        parse_model(transcribe),
    )
    trial = Trial(
        Path(manifest), labelled, sample, signals, as_size, model, catalog, settings, jobs, tell, step
    )
    for item in labelled.items:
        if isinstance(item, AddResult):
            tell(item)
    runs = list(_runs(trial, methods, chromas))
    if output is not None:
        check_folder(Path(output), export.TABLES, [manifest, *tracks, *musixmatch])  # before the long wait

    results: dict[tuple[str, str], Metrics] = {}
    for one in runs:
        try:
            scored = resolve_name(one.evaluator)(trial, one)
        except InputError as error:
            if len(runs) == 1:
                raise
            tell(AddResult(one.name, "failed", str(error)))
            continue
        results[one.name, scored.features] = _measure(scored, trial)
        if output is not None:
            export.write(Path(output), scored, list(results.values()))
        del scored  # before the next one's matrix is made
    return [result for one in methods for result in results.values() if result.method == one.name]


def _runs(trial: Trial, methods: list[Method], chromas: list[str] | None) -> Iterator[Method]:
    """Each method on each chroma, the quick ones first. A missing extra is found before any of them runs."""
    yield from (method for method in methods if not method.features)
    methods = [method for method in methods if method.features]
    for number, kind in enumerate(chromas or [_usual_chroma(trial)] if methods else ()):
        for method in (replace(one, chroma=kind) for one in methods if one.reads_chroma or not number):
            if has_audio(trial.tracks):
                require(cast(Sequence[Name], method.reads), trial.settings)
            yield method


def _usual_chroma(trial: Trial) -> str:
    """CREMA, unless the set is precomputed and holds only another kind."""
    paths = filter(is_precomputed, trial.labelled.files(trial.tracks[:10], lambda _: None).values())
    loaded = load_many(paths, cast(Sequence[Name], CHROMAS), trial.settings)
    return next((kind for one in loaded for kind in CHROMAS if getattr(one, kind, None)), CHROMAS[0])


def _measure(scored: Scored, trial: Trial) -> Metrics:
    works = trial.works(scored.tracks)
    return summarise(
        scored.rankings(works),
        method=scored.method,
        features=scored.features,
        skipped=len(works) - len(with_versions(works)),
        failed=len(trial.labelled.items) - len(works),
    )
