"""Adds tracks to a store. Each result is given only once its track is committed."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import cast

from samesong._util.inputs import is_precomputed
from samesong._util.parallel import cores, in_order
from samesong._util.paths import local_path
from samesong._util.workers import Pending, WorkerPool
from samesong.catalog.changes import REFUSALS, Audio, Effect, Put
from samesong.catalog.renaming import rename
from samesong.catalog.store import Record, Store
from samesong.errors import InputError
from samesong.features.descriptors import Features
from samesong.ingest.drives import drive_stamp
from samesong.ingest.job import Job, Recipe
from samesong.ingest.moves import Sighting, find_moves, sight
from samesong.ingest.options import AddOptions
from samesong.ingest.validation import AudioUnread, unusable
from samesong.types import AddResult, LyricsUnread, Outcome, Track

_BATCH = 1000  # tracks in a transaction, at most
_AHEAD = 16  # extractions under way for each worker, so that a long file idles nobody


@dataclass(frozen=True, slots=True)
class _Plan:
    track: Track
    content: str | None = None
    stamp: str | None = None
    features: Features | Pending | None = None
    warning: str | None = None


def add_tracks(
    store: Store, items: Sequence[Track | AddResult], recipe: Recipe, options: AddOptions
) -> Iterator[AddResult]:
    """A result for each item, in order. Items that are results already pass through."""
    erased = set() if options.restore else store.erased([one.id for one in items if isinstance(one, Track)])
    items = [
        _result(one.id, "erased") if isinstance(one, Track) and one.id in erased else one for one in items
    ]
    audio = [
        item for item in items if isinstance(item, Track) and item.path and not is_precomputed(item.path)
    ]
    if audio:
        recipe.require()
    moves, seen = find_moves(store, audio)
    moved = rename(store, moves) if moves else set()
    with closing(_add(store, items, seen, options, recipe)) as results:
        for result in results:
            yield (
                replace(result, outcome="moved")
                if result.outcome == "unchanged" and result.id in moved
                else result
            )


def _add(
    store: Store,
    items: Sequence[Track | AddResult],
    seen: dict[str, Sighting],
    options: AddOptions,
    recipe: Recipe,
) -> Generator[AddResult, None, None]:
    files = sum(isinstance(item, Track) and item.path is not None for item in items)
    jobs = max(1, min(options.jobs or cores(), files))
    running: dict[str, Pending] = {}  # by content

    def plans(pool: WorkerPool) -> Iterator[tuple[_Plan | AddResult, Pending | None]]:
        """Each with the extraction that it started. A later copy of the same content waits for that one."""
        for start in range(0, len(items), _BATCH):
            batch = items[start : start + _BATCH]
            stored = {r.track.id: r for r in store.by_id([one.id for one in batch if isinstance(one, Track)])}
            for item in batch:
                if isinstance(item, Track):
                    yield _plan(store, item, stored.get(item.id), seen.get(item.id), pool, running, recipe)
                else:
                    yield item, None

    with closing(WorkerPool.for_batch(jobs)) as pool:
        for ready in in_order(plans(pool), ahead=_AHEAD * jobs, held=_BATCH, batch=_BATCH):
            yield from _commit(store, ready, running, options)


def _plan(
    store: Store,
    track: Track,
    stored: Record | None,
    seen: Sighting | None,
    pool: WorkerPool,
    running: dict[str, Pending],
    recipe: Recipe,
) -> tuple[_Plan | AddResult, Pending | None]:
    if stored and isinstance(track, LyricsUnread):
        track = track.over(stored.track)
    if isinstance(track, AudioUnread):
        text, warning = track.settle(bool(stored and stored.content))
        return _Plan(text, warning=warning) if isinstance(text, Track) else text, None
    if track.path is None:
        return _Plan(track), None
    try:
        path = local_path(track.path)
        if is_precomputed(path):
            from samesong.ingest.chroma import chroma_content

            stamp, content = drive_stamp(path), chroma_content(path, recipe.settings)
        else:
            content, stamp = sight(path, stored, seen)
    except InputError as error:
        return unusable(track, error), None
    if content in running:
        return _Plan(track, content, stamp, running[content]), None
    job = Job(path, stamp.partition(" ")[0], store.features(content), recipe)
    features = job.ready or running.setdefault(content, pool.start(job))
    return _Plan(track, content, stamp, features), running.get(content)


def _commit(
    store: Store, plans: list[_Plan | AddResult], running: dict[str, Pending], options: AddOptions
) -> Iterator[AddResult]:
    ready = [_finish(plan, running) for plan in plans]
    puts = [
        replace(one, patch=options.patch, restore=options.restore) for one in ready if isinstance(one, Put)
    ]
    effects = iter(store.write(puts) if puts else ())
    for plan, item in zip(plans, ready, strict=True):
        if isinstance(item, Put):
            features = item.audio.features if item.audio else None
            warning = features.warning if features else cast(_Plan, plan).warning
            yield _result(item.id, next(effects), warning)
        else:
            yield item


def _result(id: str, effect: Effect, warning: str | None = None) -> AddResult:
    if effect in REFUSALS:
        return AddResult(id, "skipped" if effect == "erased" else "failed", REFUSALS[effect])
    return AddResult(id, cast(Outcome, effect), warning)


def _finish(plan: _Plan | AddResult, running: dict[str, Pending]) -> Put | AddResult:
    if isinstance(plan, AddResult):
        return plan
    if plan.content is None:
        return Put(plan.track)
    running.pop(plan.content, None)
    features = plan.features.result() if isinstance(plan.features, Pending) else plan.features
    if isinstance(features, InputError):
        return unusable(plan.track, features)
    return Put(plan.track, audio=Audio(plan.content, features, plan.stamp))
