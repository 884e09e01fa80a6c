"""Evaluates methods on a labelled set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from samesong._util.inputs import FilePath
from samesong.catalog.database import Location
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError
from samesong.ingest.options import parse_model
from samesong.ingest.tables import Layout
from samesong.matching.methods import OWN, TEXT, Baseline, parse_chromas, parse_methods, reads_audio
from samesong.matching.options import parse_signals
from samesong.research.evaluation import export
from samesong.research.evaluation.datasets import read_labelled
from samesong.research.evaluation.metrics import Metrics, summarise
from samesong.research.evaluation.own import score_own
from samesong.research.evaluation.published import Published
from samesong.research.evaluation.scored import Scored
from samesong.research.evaluation.trial import Trial, with_versions
from samesong.types import SIGNALS, AddResult


def evaluate(
    manifest: FilePath,
    *,
    method: str | Iterable[str] = OWN,
    chroma: str | Iterable[str] | None = None,
    use: str | Iterable[str] = SIGNALS,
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
    """Query each track that has another version (or a seeded `sample` of them) against all the rest.

    Gives a result for each method, on each `chroma` where it takes one. `use`, `transcribe` and `catalog`
    are for samesong's own. Tracks and methods that fail are left out: `report` hears of each failure once.
    `progress` gets a phase's name, its steps and those done. Run it again to resume.
    """
    methods, signals = parse_methods(method), parse_signals(use)
    chromas = None if chroma is None else parse_chromas(chroma)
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

    trial = Trial(labelled, sample, settings or FeatureSettings(), jobs, tell, progress or (lambda *_: None))
    for item in labelled.items:
        if isinstance(item, AddResult):
            tell(item)
    runs = list(_runs(trial, methods, chromas))
    if OWN in methods:
        runs.insert(
            0, (OWN, partial(score_own, trial, Path(manifest), signals, parse_model(transcribe), catalog))
        )
    if output is not None:
        export.prepare(Path(output), [manifest, *tracks, *musixmatch])

    results: dict[tuple[str, str], Metrics] = {}
    for name, run in runs:
        try:
            scored = run()
        except InputError as error:
            if len(runs) == 1:
                raise
            tell(AddResult(name, "failed", str(error)))
            continue
        results[name, scored.features] = _measure(scored, trial)
        if output is not None:
            export.write(Path(output), scored, list(results.values()))
        del scored  # before the next one's matrix is made
    return sorted(results.values(), key=lambda result: methods.index(result.method))


def _runs(
    trial: Trial, methods: list[str], chromas: list[str] | None
) -> Iterator[tuple[str, Callable[[], Scored]]]:
    """The published methods, the quick ones first. A missing extra is found before any of them runs."""
    published = Published(trial)
    yield from ((name, partial(published.text, name)) for name in methods if not reads_audio(name))
    heard = [name for name in methods if reads_audio(name) and name != OWN]
    for number, kind in enumerate(chromas or [published.usual_chroma] if heard else ()):
        for name in heard:
            baseline = Baseline(name, kind)
            if baseline.reads_chroma or not number:
                published.require(baseline)
                yield (
                    name,
                    partial(published.text, name, kind)
                    if name in TEXT
                    else partial(published.audio, baseline),
                )


def _measure(scored: Scored, trial: Trial) -> Metrics:
    works = trial.works(scored.tracks)
    return summarise(
        scored.rankings(works),
        method=scored.method,
        features=scored.features,
        skipped=len(works) - len(with_versions(works)),
        failed=len(trial.labelled.items) - len(works),
    )
