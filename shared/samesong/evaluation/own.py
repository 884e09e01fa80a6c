"""Runs samesong's own method on a labelled set, through the same `add` and query path that users call."""

import hashlib
import json
import tempfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from samesong.api import Catalog
from samesong.catalog.database import Location
from samesong.errors import InputError
from samesong.evaluation.datasets import LabelledSet
from samesong.evaluation.journal import fingerprint, resumed
from samesong.evaluation.metrics import Ranking
from samesong.evaluation.scored import Run, Scored, Works, choose_queries, usable, works_of
from samesong.ingest.job import Recipe
from samesong.methods import OWN
from samesong.options import QueryOptions
from samesong.subjects import stored_subject
from samesong.types import AddResult, Signal


def score_own(
    labelled: LabelledSet,
    source: Path,
    run: Run,
    use: tuple[Signal, ...],
    model: str | None,
    kept: Location | None,
) -> Scored:
    """The tracks go into `kept`, whose others count as unrelated, or else into a catalog of their own."""
    if labelled.bags:
        raise InputError("samesong's own method reads lyrics, not bags of words: choose a text --method")
    tracks = usable(labelled)
    if not (kept or model or "audio" in use):
        tracks = [replace(track, path=None) for track in tracks]  # spares extracting audio that is not used
    listens, added = any(track.path for track in tracks), count(1)

    def progress(result: AddResult, total: int) -> None:
        run.report(result)
        run.step("Adding", total, next(added))

    with ExitStack() as stack:
        if kept:
            location = kept
        elif listens:
            recipe = ascii((source.resolve(), model, run.settings.frame_rate, run.settings.first_pitch))
            location = run.cache / "catalogs" / hashlib.sha256(recipe.encode()).hexdigest()[:32]
        else:
            location = stack.enter_context(tempfile.TemporaryDirectory(prefix="samesong-"))
        catalog = stack.enter_context(Catalog(location))
        results = catalog.add_items(
            tracks,
            Recipe(model, (), run.settings),
            jobs=run.jobs,
            progress=progress,
            origins=labelled.origins,
        )
        works = works_of(labelled, [result.id for result in results if result.outcome != "failed"])
        if listens and not kept:
            catalog.remove(set(catalog.ids()) - works.keys())
        queries = choose_queries(works, run.sample)
        heard = listens and "audio" in use  # text alone is quick, and holds the GIL
        return _survey(
            catalog,
            list(works),
            queries,
            use,
            run.cache if heard else None,
            run.jobs if heard else 1,
            lambda done: run.step(OWN, len(queries), done),
        )


def rank_labelled(catalog: Catalog, works: Works, use: tuple[Signal, ...]) -> list[Ranking]:
    """The rankings for tracks that are in the catalog already."""
    return _survey(catalog, list(works), choose_queries(works, None), use, None, 1, lambda _: None).rankings(
        works
    )


def _survey(
    catalog: Catalog,
    tracks: Sequence[str],
    queries: Sequence[str],
    use: tuple[Signal, ...],
    cache: Path | None,
    jobs: int | None,
    progress: Callable[[int], None],
) -> Scored:
    searcher, options = catalog.searcher(), QueryOptions(use, top=100, min_score=0)

    def search(number: int) -> bytes:
        id = queries[number]
        found = searcher.search(stored_subject(catalog.store, id, use), options, leave_out=id, survey=True)
        ranked = [[one.track.id for one in found.findings], [one.score for one in found.findings]]
        return zlib.compress(json.dumps(ranked).encode(), 1 if cache else 0)

    state = fingerprint([ascii((catalog.store.counters(), use, queries)).encode()]) if cache else None
    places, rows = {id: at for at, id in enumerate(tracks)}, []
    for data in resumed(cache and cache / "scores" / f"{OWN}-{state}.sqlite", len(queries), search, jobs):
        ids, scores = json.loads(zlib.decompress(data))
        rows.append((np.array([places.setdefault(id, len(places)) for id in ids], int), np.array(scores)))
        progress(len(rows))
    return Scored(OWN, "+".join(use), list(places), [places[id] for id in queries], rows, len(catalog) - 1)
