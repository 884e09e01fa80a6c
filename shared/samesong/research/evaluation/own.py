"""Runs samesong's own method on a labelled set, through the same `add` and query path that users call."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samesong._util.parallel import cores
from samesong._util.workers import run_in_order
from samesong.api import Catalog
from samesong.errors import InputError
from samesong.ingest.job import Recipe
from samesong.matching.methods import OWN, Method
from samesong.matching.options import QueryOptions
from samesong.matching.queries import stored_subject
from samesong.matching.search import Searcher
from samesong.research.evaluation.journal import fingerprint, resumed
from samesong.research.evaluation.scored import Scored
from samesong.research.evaluation.trial import Trial
from samesong.types import AddResult, Signal

_BATCH = 250  # queries


def score_queries(trial: Trial, method: Method) -> Scored:
    """The tracks go into `kept`, whose others count as unrelated, or else into a catalog of their own."""
    source, use, model, kept = trial.source, trial.use, trial.model, trial.catalog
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
        cache = trial.settings.cache_folder if listens and "audio" in use else None
        return survey(
            catalog,
            ids,
            queries,
            use,
            cache,
            trial.jobs,
            lambda done: trial.step(OWN.name, len(queries), done),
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
    """The whole shortlist of each query, for tracks that are in the catalog.

    Audio is searched in threads, and resumes from `cache`. Text alone holds the GIL, so it takes processes.
    """
    searcher, jobs = catalog.searcher(), jobs or cores()
    if cache:
        state = fingerprint([ascii((catalog.store.counters(), use, queries)).encode()])
        journal = cache / "scores" / f"{OWN.name}-{state}.sqlite"
        found = resumed(journal, len(queries), lambda at: _search(searcher, queries[at], use), jobs)
    elif jobs > 1 and len(queries) > 8 * _BATCH:
        found = _in_processes(catalog.store.engine.url.render_as_string(False), queries, use, jobs)
    else:
        found = (_search(searcher, id, use) for id in queries)
    places, rows = {id: at for at, id in enumerate(tracks)}, []
    for data in found:
        ids, scores = json.loads(bytes(data))
        rows.append((np.array([places.setdefault(id, len(places)) for id in ids], int), np.array(scores)))
        progress(len(rows))
    return Scored(
        OWN.name, "+".join(use), list(places), [places[id] for id in queries], rows, len(catalog) - 1
    )


def _search(searcher: Searcher, id: str, use: tuple[Signal, ...]) -> bytes:
    options = QueryOptions(use, top=100, min_score=0)
    found = searcher.survey(stored_subject(searcher.store, id, use), options, id)
    return json.dumps([[one.track.id for one in found], [one.score for one in found]]).encode()


def _in_processes(
    location: str, queries: Sequence[str], use: tuple[Signal, ...], jobs: int
) -> Iterator[bytes]:
    batches = (_Batch(location, queries[at : at + _BATCH], use) for at in range(0, len(queries), _BATCH))
    for outcome in run_in_order(((batch, True) for batch in batches), jobs):
        if isinstance(outcome, InputError):
            raise outcome
        yield from outcome


class _Batch(NamedTuple):
    location: str
    queries: Sequence[str]
    use: tuple[Signal, ...]

    def run(self) -> list[bytes]:
        return [_search(_searcher(self.location), id, self.use) for id in self.queries]


@lru_cache(1)
def _searcher(location: str) -> Searcher:
    return Catalog(location, create=False).searcher()
