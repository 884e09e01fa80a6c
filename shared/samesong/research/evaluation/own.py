"""The evaluators that go through the same `add` and query path that users call."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samesong._util.parallel import cores, in_threads
from samesong._util.workers import run_in_order
from samesong.api import Catalog
from samesong.catalog.database import pages
from samesong.errors import InputError
from samesong.ingest.job import Recipe
from samesong.ingest.options import AddOptions
from samesong.ingest.sources import with_origin
from samesong.matching.fusion import COVER
from samesong.matching.methods import OWN, Method
from samesong.matching.options import QueryOptions
from samesong.matching.queries import stored_subject
from samesong.matching.search import Searcher
from samesong.matching.shortlist import ShortlistQuery
from samesong.research.evaluation.journal import fingerprint, resumed
from samesong.research.evaluation.scored import Scored
from samesong.research.evaluation.trial import Trial
from samesong.types import Signal

Ids = Sequence[str]
Row = tuple[list[str], list[float]]  # a query's matches, best first, and their scores

_TOP = 100  # matches that are judged, at least
_BATCH = 250  # queries


def score_queries(trial: Trial, method: Method) -> Scored:
    method.check_signals(trial.use)  # before the tracks are added
    with _catalog_of(trial, method, trial.use) as (catalog, ids):
        queries, resumes = trial.queries(ids), "audio" in trial.use and any(one.path for one in trial.tracks)
        options = QueryOptions(trial.use, _TOP, 0, method, trial.as_size)
        found = _search_all(
            catalog, queries, options, trial.settings.cache_folder if resumes else None, trial.jobs
        )
        rows = trial.counted(method.name, len(queries), found)
        return replace(_scored(method, trial.use, catalog, ids, queries, rows), cover_score=COVER)


def score_shortlists(trial: Trial, method: Method) -> Scored:
    """The candidate stage alone, by audio. A candidate scores one over its rank."""
    if not any(track.path for track in trial.tracks):
        raise InputError(f"{method.name} needs audio, and no track has any")
    with _catalog_of(trial, method, method.signals) as (catalog, ids):
        searcher, queries = catalog.searcher(), trial.queries(ids)

        def shortlist(id: str) -> Row:
            asked = ShortlistQuery(searcher.shards, stored_subject(searcher.store, id, ["audio"]), ["audio"])
            keys = asked.shortlist(searcher.breadth).audio
            named = {one.key: one.track.id for page in pages(keys) for one in searcher.store.by_key(page)}
            found = [named[key] for key in keys if named.get(key, id) != id]
            return found, [1 / rank for rank in range(1, len(found) + 1)]

        rows = trial.counted(method.name, len(queries), in_threads(shortlist, queries, trial.jobs))
        return _scored(method, method.signals, catalog, ids, queries, rows)


@contextmanager
def _catalog_of(trial: Trial, method: Method, use: tuple[Signal, ...]) -> Iterator[tuple[Catalog, list[str]]]:
    """The trial's catalog, whose other tracks count as unrelated, or else a new one. And the ids added."""
    if trial.labelled.bags:
        raise InputError("samesong's own method reads lyrics, not bags of words: choose a text --method")
    tracks, settings, kept = trial.tracks, trial.settings, trial.catalog
    if not (kept or trial.model or "audio" in use):
        tracks = [replace(track, path=None) for track in tracks]  # spares extracting audio that is not used
    cached = not kept and any(track.path for track in tracks)
    with ExitStack() as stack:
        if cached:
            recipe = ascii((trial.source.resolve(), trial.model, settings.frame_rate, settings.first_pitch))
            kept = settings.cache_folder / "catalogs" / hashlib.sha256(recipe.encode()).hexdigest()[:32]
        location = kept or stack.enter_context(tempfile.TemporaryDirectory(prefix="samesong-"))
        catalog = stack.enter_context(Catalog(location))
        if cached:  # a track that has lost its path would keep its audio
            pathless = {track.id for track in tracks if not track.path}
            catalog.remove([one.id for one in catalog.tracks() if one.path and one.id in pathless])
        results = catalog.add_items(
            tracks, Recipe(trial.model, method.sets, settings), AddOptions(trial.jobs)
        )
        ids = []
        for number, (track, result) in enumerate(zip(tracks, results, strict=True), 1):
            trial.report(with_origin(track, result, trial.labelled.origins))
            trial.step("Adding", len(tracks), number)
            ids += [result.id] * (result.outcome not in ("failed", "skipped"))
        if cached:
            catalog.remove(set(catalog.ids()) - set(ids))
        yield catalog, ids


def survey(
    catalog: Catalog, tracks: Ids, queries: Ids, use: tuple[Signal, ...], as_size: int | None = None
) -> Scored:
    """The whole shortlist of each query, for tracks that are in the catalog."""
    found = _search_all(catalog, queries, QueryOptions(use, _TOP, 0, OWN, as_size), None, 1)
    return replace(_scored(OWN, use, catalog, tracks, queries, found), cover_score=COVER)


def _search_all(
    catalog: Catalog, queries: Ids, options: QueryOptions, cache: Path | None, jobs: int | None
) -> Iterator[Row]:
    """Audio is searched in threads, and resumes from `cache`. Text holds the GIL, so it takes processes."""
    searcher, jobs = catalog.searcher(), jobs or cores()
    if cache:
        state = fingerprint([ascii((catalog.store.counters(), options, queries)).encode()])
        journal = cache / "scores" / f"{options.method.name}-{state}.sqlite"
        found = resumed(journal, len(queries), lambda at: _search(searcher, queries[at], options), jobs)
    elif jobs > 1 and len(queries) > 8 * _BATCH:
        found = _in_processes(catalog.store.engine.url.render_as_string(False), queries, options, jobs)
    else:
        found = (_search(searcher, id, options) for id in queries)
    return (json.loads(bytes(data)) for data in found)


def _scored(
    method: Method, use: Sequence[Signal], catalog: Catalog, ids: Ids, queries: Ids, found: Iterable[Row]
) -> Scored:
    places, rows = {id: at for at, id in enumerate(ids)}, []
    for matches, scores in found:
        rows.append((np.array([places.setdefault(id, len(places)) for id in matches], int), np.array(scores)))
    asked = [places[id] for id in queries]
    return Scored(method.name, "+".join(use), list(places), asked, rows, len(catalog) - 1)


def _search(searcher: Searcher, id: str, options: QueryOptions) -> bytes:
    found = searcher.survey(stored_subject(searcher.store, id, options.use, options.method), options, id)
    return json.dumps([[one.track.id for one in found], [one.score for one in found]]).encode()


def _in_processes(location: str, queries: Ids, options: QueryOptions, jobs: int) -> Iterator[bytes]:
    batches = (_Batch(location, queries[at : at + _BATCH], options) for at in range(0, len(queries), _BATCH))
    for outcome in run_in_order(((batch, True) for batch in batches), jobs):
        if isinstance(outcome, InputError):
            raise outcome
        yield from outcome


class _Batch(NamedTuple):
    location: str
    queries: Ids
    options: QueryOptions

    def run(self) -> list[bytes]:
        return [_search(_searcher(self.location), id, self.options) for id in self.queries]


@lru_cache(1)
def _searcher(location: str) -> Searcher:
    return Catalog(location, create=False).searcher()
