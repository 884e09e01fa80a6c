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
from samesong.evaluation.journal import fingerprint, resumed
from samesong.evaluation.scored import Scored
from samesong.evaluation.trial import Trial
from samesong.ingest.job import Recipe
from samesong.methods import OWN
from samesong.options import QueryOptions
from samesong.subjects import stored_subject
from samesong.types import AddResult, Signal


def score_own(
    trial: Trial, source: Path, use: tuple[Signal, ...], model: str | None, kept: Location | None
) -> Scored:
    """The tracks go into `kept`, whose others count as unrelated, or else into a catalog of their own."""
    if trial.labelled.bags:
        raise InputError("samesong's own method reads lyrics, not bags of words: choose a text --method")
    tracks = trial.tracks
    if not (kept or model or "audio" in use):
        tracks = [replace(track, path=None) for track in tracks]  # spares extracting audio that is not used
    listens, added = any(track.path for track in tracks), count(1)

    def progress(result: AddResult, total: int) -> None:
        trial.report(result)
        trial.step("Adding", total, next(added))

    with ExitStack() as stack:
        if kept:
            location = kept
        elif listens:
            recipe = ascii((source.resolve(), model, trial.settings.frame_rate, trial.settings.first_pitch))
            location = (
                trial.settings.cache_folder / "catalogs" / hashlib.sha256(recipe.encode()).hexdigest()[:32]
            )
        else:
            location = stack.enter_context(tempfile.TemporaryDirectory(prefix="samesong-"))
        catalog = stack.enter_context(Catalog(location))
        results = catalog.add_items(
            tracks,
            Recipe(model, (), trial.settings),
            jobs=trial.jobs,
            progress=progress,
            origins=trial.labelled.origins,
        )
        ids = [result.id for result in results if result.outcome != "failed"]
        if listens and not kept:
            catalog.remove(set(catalog.ids()) - set(ids))
        queries = trial.queries(ids)
        heard = listens and "audio" in use  # text alone is quick, and holds the GIL
        return survey(
            catalog,
            ids,
            queries,
            use,
            trial.settings.cache_folder if heard else None,
            trial.jobs if heard else 1,
            lambda done: trial.step(OWN, len(queries), done),
        )


def survey(
    catalog: Catalog,
    tracks: Sequence[str],
    queries: Sequence[str],
    use: tuple[Signal, ...],
    cache: Path | None = None,
    jobs: int | None = 1,
    progress: Callable[[int], None] = lambda _: None,
) -> Scored:
    """The whole shortlist of each query, for tracks that are in the catalog."""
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
