"""Evaluates a labelled manifest through the same `add` and query path that users call."""

import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from samesong.api import Catalog, Progress
from samesong.audio.content import FilePath
from samesong.catalog.database import Location
from samesong.errors import InputError
from samesong.evaluation.metrics import Metrics, Ranking, summarise
from samesong.ingest.sources import read_rows
from samesong.ingest.tables import Layout
from samesong.options import QueryOptions, parse_signals
from samesong.subjects import stored_subject
from samesong.types import SIGNALS, AddResult, Signal, Track


def evaluate(
    manifest: FilePath,
    *,
    use: str | Iterable[str] = SIGNALS,
    transcribe: bool | str = False,
    sample: int | None = None,
    catalog: Location | None = None,
    jobs: int | None = None,
    layout: Layout | None = None,
    progress: Progress | None = None,
    queried: Callable[[int], None] | None = None,
) -> Metrics:
    """Query each track that has another version (or a seeded `sample` of them) against all the rest.

    The tracks go into a temporary catalog, or stay in `catalog`, whose other tracks count as unrelated.
    Tracks that fail are left out, and reported to `progress`. `queried` is called after each query.
    """
    signals = parse_signals(use)
    rows = list(read_rows(Path(manifest), layout or Layout()))
    if not any(work for _, work in rows):
        raise InputError("the manifest has no `work` column to evaluate against, or it is blank")
    items = [
        item if catalog or transcribe or isinstance(item, AddResult) else _only(item, signals)
        for item, _ in rows
    ]
    with tempfile.TemporaryDirectory(prefix="samesong-") as folder, Catalog(catalog or folder) as opened:
        results = opened.add_items(items, transcribe=transcribe, jobs=jobs, progress=progress)
        works = {r.id: work for r, (_, work) in zip(results, rows, strict=True) if r.outcome != "failed"}
        rankings, skipped = rank_labelled(opened, works, signals, sample, queried)
    return summarise("+".join(signals), rankings, skipped)


def rank_labelled(
    catalog: Catalog,
    works: Mapping[str, str | None],
    use: tuple[Signal, ...],
    sample: int | None = None,
    queried: Callable[[int], None] | None = None,
) -> tuple[list[Ranking], int]:
    """The rankings for tracks of the catalog, and how many tracks had no other version."""
    queries = choose_queries(works, sample)
    sizes = Counter(works.values())
    options, others = QueryOptions(use, top=100, min_score=0), len(catalog) - 1
    searcher, rankings = catalog.searcher(), []
    for id in queries:
        search = searcher.search(stored_subject(catalog.store, id, use), options, leave_out=id, survey=True)
        hits = np.array([works.get(finding.track.id) == works[id] for finding in search.findings], bool)
        rankings.append(Ranking(hits, sizes[works[id]] - 1, others))
        if queried:
            queried(len(queries))
    return rankings, sum(work is None or sizes[work] == 1 for work in works.values())


def choose_queries(works: Mapping[str, str | None], sample: int | None) -> list[str]:
    sizes = Counter(works.values())
    queries = sorted(id for id, work in works.items() if work is not None and sizes[work] > 1)
    if not queries:
        raise InputError("no work has two usable tracks, so there is nothing to find")
    return random.Random(0).sample(queries, sample) if sample and sample < len(queries) else queries


def _only(track: Track, signals: tuple[Signal, ...]) -> Track:
    """Spares extracting audio that will not be used."""
    return track if "audio" in signals else replace(track, path=None)
