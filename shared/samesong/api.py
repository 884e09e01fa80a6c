"""The embedded catalog: every stage in one process."""

import logging
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from samesong._util.arguments import flatten
from samesong._util.inputs import FilePath, is_precomputed
from samesong.catalog import transfer
from samesong.catalog.changes import Remove
from samesong.catalog.checks import Check
from samesong.catalog.database import Location, pages
from samesong.catalog.decisions import read_history
from samesong.catalog.derived import drop_superseded
from samesong.catalog.erasures import complete_erasures, empty_log, pending_erasures
from samesong.catalog.remarks import Remark
from samesong.catalog.selection import Between, Selection
from samesong.catalog.store import Store, storable
from samesong.catalog.submissions import Submissions
from samesong.da_tacos.settings import FeatureSettings
from samesong.features.descriptors import DA_TACOS
from samesong.index.snapshot import SnapshotManager, default_path
from samesong.ingest.job import Recipe
from samesong.ingest.options import AddOptions
from samesong.matching.doubt import Listener
from samesong.matching.links import stored_matches
from samesong.matching.options import DEFAULT_CATALOG, Grouping, Page, QueryOptions, QueueView, parse_signals
from samesong.matching.protocol import AUDIO_BYTES, CatalogLike, Progress, Step, check_range, collect
from samesong.matching.queries import file_subject, query_subject, stored_subject, stored_subjects, with_text
from samesong.matching.search import Searcher
from samesong.matching.shortlist import LocalShard
from samesong.matching.subject import Subject
from samesong.matching.verify import compare_subjects
from samesong.types import (
    SIGNALS,
    AddResult,
    CatalogInfo,
    Decision,
    Discrepancy,
    Group,
    Item,
    Match,
    Notice,
    Pair,
    QueryResult,
    Queue,
    Review,
    Text,
    Timeline,
    Track,
    TrackInfo,
)

if TYPE_CHECKING:
    from samesong.da_tacos.featureset import FeatureSet
    from samesong.ingest.tables import Layout

_log = logging.getLogger(__name__)


class Catalog(CatalogLike):
    """Tracks in a database that this process opens. It has the calls of `CatalogLike`, and those below.

    Several processes may open one catalog at once.

    Args:
        location: A folder (SQLite), or a postgresql:// URL.
        create: Make the catalog if there is none.

    Raises:
        CatalogError: The catalog is missing or unreachable, or a newer samesong wrote it.

    Examples:
        >>> with Catalog("new.catalog") as catalog:
        ...     results = catalog.add("Music/original.wav", jobs=1)
        ...     catalog.query("Music/cover.wav").matches[0].verdict
        'cover'
    """

    store: Store

    def __init__(self, location: Location = DEFAULT_CATALOG, *, create: bool = True) -> None:
        self.store = Store(location, create=create)
        self.identity = self.store.counters().identity
        self._snapshots = SnapshotManager(self.store, default_path(self.store))

    def __len__(self) -> int:
        return self.store.counters().size.tracks

    def close(self) -> None:
        self.store.close()

    def links(self, id: str) -> tuple[Match, ...]:
        return tuple(stored_matches(self.store, self.store.record(id).key))

    def pairs(self, ids: Collection[str] | None = None, *, use: str | Iterable[str] = SIGNALS) -> list[Pair]:
        from samesong.dedup.pairs import find_pairs

        return list(find_pairs(self.store, parse_signals(use), ids, local=True))

    def notices(self, id: str | None = None) -> list[Notice]:
        from samesong.dedup.notices import find_notices

        return find_notices(self.store, id)

    def undo(self, number: int) -> None:
        from samesong.dedup.review import undo_review

        undo_review(self.store, number)

    def history(self, id: str | None = None, *, limit: int | None = None) -> list[Review]:
        return read_history(self.store, None if id is None else list(filter(storable, [id])), None, limit)

    def claim(self, a: str, b: str, reviewer: str | None = None) -> Item:
        from samesong.dedup.queue import claim_item

        return claim_item(self.store, a, b, Remark.of(reviewer).reviewer)

    def read_audio(self, id: str, start: int = 0, length: int = AUDIO_BYTES) -> tuple[bytes, int]:
        from samesong._util.storage import locate, read_range

        check_range(start, length)
        path, content = self.store.audio_of(id)
        return read_range(locate(path), content, start, length)

    def remove(self, *ids: str | Iterable[str], erase: bool = False, wait: bool = True) -> list[str]:
        flat = list(filter(storable, dict.fromkeys(flatten(ids))))
        effects = self.store.write([Remove(id, erase=erase) for id in flat])
        removed = [id for id, effect in zip(flat, effects, strict=True) if effect == "removed"]
        if erase and removed:
            self._snapshots.erase()
            if served := Submissions(self.store).known(removed):
                _log.warning(
                    "the services erase the rest of %d tracks: `info --server` says when", len(served)
                )
            marks = pending_erasures(self.store)
            complete_erasures(self.store, {id: marks[id] for id in marks.keys() & set(removed) - served})
            empty_log(self.store)
        return removed

    def ids(self) -> Iterator[str]:
        return self.store.ids()

    def info(self, id: str) -> TrackInfo:
        return self.store.info(id)

    def summary(self) -> CatalogInfo:
        return self.store.summary()

    def collections(self) -> dict[str, int]:
        return self.store.collections()

    def subjects(self, ids: Collection[str], sets: tuple[str, ...] = ()) -> dict[str, Subject]:
        return {one.track.id: one for one in stored_subjects(self.store, ids, sets)}

    def reindex(
        self,
        *,
        transcribe: bool | str = False,
        features: str | Iterable[str] = (),
        settings: FeatureSettings | None = None,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> list[AddResult]:
        """Extract again where descriptors are of another version, and rebuild the index. A rerun resumes.

        Args:
            transcribe: As for `add`: also transcribe the audio that has no transcript, or only part of one.
            features: As for `add`: also compute these where audio lacks them.
            settings: How to compute them.
            jobs: Files to work on at once. By default one for each core.
            progress: Called with each result, and the number to expect in all.

        Returns:
            A result for each track that needed work.

        Raises:
            SamesongError: An option cannot be used, or needs an extra or a model that is missing.

        Examples:
            >>> catalog.reindex(jobs=1)
            []
        """
        from samesong.ingest.adding import add_tracks
        from samesong.ingest.renewal import lacking

        recipe = Recipe.of(transcribe, features, settings)
        ids, extras = lacking(self.store, recipe), recipe.features or recipe.model
        outdated = set(self.store.outdated())
        items: list[Track | AddResult] = []
        for track in (record.track for page in pages(ids) for record in self.store.by_id(page)):
            if is_precomputed(track.path or ""):
                if track.id in outdated:  # how its file was read is not stored
                    items.append(AddResult(track.id, "failed", "precomputed chroma must be added again"))
            elif extras or track.id in outdated or os.path.exists(track.path or ""):  # noqa: PTH110
                items.append(track)  # a track whose file is gone does without its quality
        results = collect(add_tracks(self.store, items, recipe, AddOptions(jobs)), len(items), progress)
        self._snapshots.rebuild()
        drop_superseded(self.store)
        return results

    def features(self, id: str) -> "FeatureSet":
        """Give the Da-TACOS features that `add` or `reindex` stored for a track.

        Args:
            id: The track.

        Returns:
            The features, with None for each that was not asked for.

        Raises:
            TrackNotFoundError: No track has this id.

        Examples:
            >>> _ = catalog.add(samesong.Track("mine", "Music/cover.wav"), features="cens", jobs=1)
            >>> catalog.features("mine").cens is None, catalog.features("mine").hpcp is None
            (False, True)
        """
        from samesong.da_tacos.stored import from_sets

        return from_sets(self.store.record(id, DA_TACOS).sets, DA_TACOS)

    def searcher(self, doubts: str | None = None) -> Searcher:
        """Internal: the query path, over every committed change. The model `doubts` transcribes those."""
        Recipe(doubts).require()
        listener = Listener(self.store, doubts) if doubts else None
        return Searcher(self.store, LocalShard(self._snapshots.current(), self.store), listener=listener)

    def add_items(
        self, items: Sequence[Track | AddResult], recipe: Recipe, options: AddOptions
    ) -> Iterator[AddResult]:
        """Internal: `add`, for what `read_sources` has already read."""
        from samesong.ingest.adding import add_tracks

        yield from add_tracks(self.store, items, recipe, options)
        self._snapshots.after_batch(len(items))

    def _add(
        self,
        sources: Iterable[FilePath | Track],
        layout: "Layout | None",
        recipe: Recipe,
        options: AddOptions,
        progress: Progress | None,
    ) -> list[AddResult]:
        from samesong.ingest.batch import run_batch

        return run_batch(
            self, lambda items, how: self.add_items(items, recipe, how), sources, layout, options, progress
        )

    def _query(self, id: str | None, text: Text, options: QueryOptions, doubts: str | None) -> QueryResult:
        subject = query_subject(self.store, id, text, options)
        return self.searcher(doubts).query(subject, options, id)

    def _query_file(
        self,
        path: FilePath,
        text: Text,
        options: QueryOptions,
        recipe: Recipe,
        encoding: str,
        doubts: str | None,
    ) -> QueryResult:
        subject = file_subject(path, options.use, self.store, recipe, encoding)
        return self.searcher(doubts).query(replace(subject, track=with_text(subject.track, text)), options)

    def _compare(self, a: str, b: str, options: QueryOptions) -> Match:
        first, second = (stored_subject(self.store, id, options.use, options.method) for id in (a, b))
        return compare_subjects(first, second, options.use, options.method, options.as_size)

    def _link(self, how: Grouping, again: bool, doubts: str | None, progress: Step, reopen: bool) -> int:
        from samesong.dedup.linking import check_all

        self.store.check(how.named())
        return check_all(self.searcher(doubts), Check(how.use, how.between), again=again, progress=progress)

    def _groups(self, id: str | None, how: Grouping, page: Page | None = None) -> list[Group]:
        from samesong.dedup.groups import find_groups

        return find_groups(self.store, how, id, local=True, page=page)

    def _audit(self, between: Between) -> tuple[list[Discrepancy], int]:
        from samesong.dedup.audit import audit

        return audit(self.store, between)

    def _timeline(self, path: FilePath, selection: Selection) -> Timeline:
        from samesong.matching.timeline import find_timeline

        self.store.check(selection)
        return find_timeline(self.searcher(), file_subject(path, ["audio"], self.store), selection)

    def _tracks(self, selection: Selection) -> Iterator[Track]:
        return (record.track for record in self.store.select(selection))

    def _export_block(self, cursor: str) -> bytes:
        return transfer.export_block(self.store, cursor)

    def _import_block(self, block: bytes) -> int | None:
        from samesong.dedup.groups import store_groups

        if (awaited := transfer.import_block(self.store, block)) is None:
            store_groups(self.store)
        return awaited

    def _review(
        self,
        a: str,
        b: str,
        decision: Decision | None,
        reviewer: str | None,
        note: str | None,
        overrule: bool,
        at: str | None,
    ) -> None:
        from samesong.dedup.review import record_decision

        record_decision(self.store, a, b, decision, Remark.of(reviewer, note, overrule, at))

    def _queue(self, view: QueueView) -> Queue:
        from samesong.dedup.queue import read_queue

        return read_queue(self.store, view)
