"""Evaluates methods on a labelled set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from samesong.audio.content import FilePath
from samesong.catalog.database import Location
from samesong.da_tacos.settings import FeatureSettings
from samesong.evaluation import export, published
from samesong.evaluation.datasets import read_labelled
from samesong.evaluation.metrics import Metrics, summarise
from samesong.evaluation.own import score_own
from samesong.evaluation.scored import Run, Scored, with_versions, works_of
from samesong.ingest.tables import Layout
from samesong.methods import OWN, TEXT, Baseline, parse_chromas, parse_methods
from samesong.options import parse_model, parse_signals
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
    are for samesong's own. Tracks that fail are left out. `report` hears of each failure and warning once.
    `progress` gets a phase's name, its steps and those done. Run it again to resume.
    """
    methods, signals = parse_methods(method), parse_signals(use)
    chromas = None if chroma is None else parse_chromas(chroma)
    labelled = read_labelled(
        Path(manifest), layout or Layout(), tracks=[*map(Path, tracks)], musixmatch=[*map(Path, musixmatch)]
    )
    told: set[tuple[str, str | None]] = set()

    def tell(result: AddResult) -> None:
        if report and result.message and (result.id, result.message) not in told:
            told.add((result.id, result.message))
            report(result)

    run = Run(sample, settings or FeatureSettings(), jobs, tell, progress or (lambda *_: None))
    for item in labelled.items:
        if isinstance(item, AddResult):
            tell(item)
    kinds = chromas or [published.usual_chroma(labelled, run)]
    audio = [Baseline(name, kind) for kind in kinds for name in methods if name not in (OWN, *TEXT)]
    audio = [one for one in audio if one.reads_chroma or one.chroma == kinds[0]]
    published.check(labelled, audio, run)

    def score_all() -> Iterator[Scored]:
        if OWN in methods:
            yield score_own(labelled, Path(manifest), run, signals, parse_model(transcribe), catalog)
        yield from published.score_audio(labelled, audio, run)
        for name in methods:
            for kind in kinds[: None if name.endswith("audio") else 1] if name in TEXT else ():
                yield published.score_text(labelled, name, kind, run)

    results: list[Metrics] = []
    if output is not None:
        export.write_table(Path(output), results)  # a folder that cannot be written stops the run at once
    for scored in score_all():
        results.append(_measure(scored, works_of(labelled, scored.tracks), len(labelled.items)))
        if output is not None:
            export.write_scores(Path(output), scored)
            export.write_table(Path(output), results)
        del scored  # before the next one's matrix is made
    return sorted(results, key=lambda result: methods.index(result.method))


def _measure(scored: Scored, works: dict[str, str | None], listed: int) -> Metrics:
    return summarise(
        scored.rankings(works),
        method=scored.method,
        features=scored.features,
        skipped=len(works) - len(with_versions(works)),
        failed=listed - len(works),
    )
