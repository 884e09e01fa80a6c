"""Adds tracks to a store. Each result is given only once its track is committed."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import cast

from samesong._util.inputs import is_precomputed
from samesong._util.parallel import cores
from samesong._util.paths import local_path
from samesong._util.workers import Pending, Workers
from samesong.catalog.changes import Audio, Put
from samesong.catalog.renaming import rename
from samesong.catalog.store import Record, Store
from samesong.errors import InputError
from samesong.features.descriptors import Features
from samesong.ingest.drives import drive_stamp
from samesong.ingest.job import Job, Recipe
from samesong.ingest.moves import Sighting, find_moves, sight
from samesong.ingest.sources import Origins, with_origin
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
    store: Store,
    items: Sequence[Track | AddResult],
    jobs: int | None = None,
    recipe: Recipe | None = None,
    origins: Origins | None = None,
) -> Iterator[AddResult]:
    """A result for each item, in order. Items that have failed already pass through."""
    recipe = recipe or Recipe()
    audio = [
        item for item in items if isinstance(item, Track) and item.path and not is_precomputed(item.path)
    ]
    if audio:
        recipe.require()
    moves, seen = find_moves(store, audio)
    moved = rename(store, moves) if moves else set()
    with closing(_add(store, items, seen, jobs, recipe)) as results:
        for item, result in zip(items, results, strict=True):
            if result.outcome == "unchanged" and result.id in moved:
                yield replace(result, outcome="moved")
            else:
                yield with_origin(item, result, origins or {})


def _add(
    store: Store,
    items: Sequence[Track | AddResult],
    seen: dict[str, Sighting],
    jobs: int | None,
    recipe: Recipe,
) -> Generator[AddResult, None, None]:
    files = sum(isinstance(item, Track) and item.path is not None for item in items)
    running: dict[str, Pending] = {}  # by content
    queue: deque[_Plan | AddResult] = deque()
    with closing(Workers(max(1, min(jobs or cores(), files)))) as workers:
        for start in range(0, len(items), _BATCH):
            batch = items[start : start + _BATCH]
            stored = {
                r.track.id: r for r in store.by_id([item.id for item in batch if isinstance(item, Track)])
            }
            for item in batch:
                queue.append(
                    _plan(store, item, stored.get(item.id), seen.get(item.id), workers, running, recipe)
                    if isinstance(item, Track)
                    else item
                )
                while len(running) > _AHEAD * workers.jobs or len(queue) >= _BATCH:
                    yield from _commit(store, queue, running)
        while queue:
            yield from _commit(store, queue, running)


def _plan(
    store: Store,
    track: Track,
    stored: Record | None,
    seen: Sighting | None,
    workers: Workers,
    running: dict[str, Pending],
    recipe: Recipe,
) -> _Plan | AddResult:
    if stored and isinstance(track, LyricsUnread):
        track = track.over(stored.track)
    if isinstance(track, AudioUnread):
        text, warning = track.settle(bool(stored and stored.content))
        return _Plan(text, warning=warning) if isinstance(text, Track) else text
    if track.path is None:
        return _Plan(track)
    try:
        path = local_path(track.path)
        if is_precomputed(path):
            from samesong.ingest.chroma import chroma_content

            stamp, content = drive_stamp(path), chroma_content(path, recipe.settings)
        else:
            content, stamp = sight(path, stored, seen)
    except InputError as error:
        return unusable(track, error)
    features: Features | Pending | None = running.get(content)
    if features is None:
        job = Job(path, stamp.partition(" ")[0], store.features(content), recipe)
        features = job.ready or running.setdefault(content, workers.start(job))
    return _Plan(track, content, stamp, features)


def _commit(
    store: Store, queue: deque[_Plan | AddResult], running: dict[str, Pending]
) -> Iterator[AddResult]:
    """Wait for the first in the queue, and write it with all those behind it that are ready."""
    plans = [queue.popleft()]
    ready = [_finish(plans[0], running)]
    while queue and not _waiting(queue[0]):
        plans.append(queue.popleft())
        ready.append(_finish(plans[-1], running))
    puts = [item for item in ready if isinstance(item, Put)]
    effects = iter(store.write(puts) if puts else ())
    for plan, item in zip(plans, ready, strict=True):
        if isinstance(item, Put):
            features = item.audio.features if item.audio else None
            warning = features.warning if features else cast(_Plan, plan).warning
            yield AddResult(item.id, cast(Outcome, next(effects)), warning)
        else:
            yield item


def _waiting(plan: _Plan | AddResult) -> bool:
    return isinstance(plan, _Plan) and isinstance(plan.features, Pending) and not plan.features.done()


def _finish(plan: _Plan | AddResult, running: dict[str, Pending]) -> Put | AddResult:
    if isinstance(plan, AddResult):
        return plan
    if plan.content is None:
        return Put(plan.track)
    running.pop(plan.content, None)
    try:
        features = plan.features.result() if isinstance(plan.features, Pending) else plan.features
    except InputError as error:
        return unusable(plan.track, error)
    return Put(plan.track, audio=Audio(plan.content, features, plan.stamp))
