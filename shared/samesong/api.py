"""The Python interface: every stage in one process."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from samesong._util.arguments import flatten
from samesong._util.cache_folder import cache_folder
from samesong._util.forking import renew_after_fork
from samesong._util.inputs import FilePath, is_precomputed
from samesong.catalog.changes import Remove
from samesong.catalog.database import Location, pages
from samesong.catalog.derived import drop_superseded
from samesong.catalog.store import Store, storable
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError
from samesong.features.descriptors import DA_TACOS, EXTRACTED, TRANSCRIPT
from samesong.index import snapshot
from samesong.index.index import CandidateIndex
from samesong.ingest.job import Recipe
from samesong.matching.links import stored_matches
from samesong.matching.methods import parse_verifier
from samesong.matching.options import (
    DEFAULT_CATALOG,
    DEFAULT_TOP,
    QueryOptions,
    parse_decision,
    parse_signals,
)
from samesong.matching.queries import file_subject, stored_subject, with_text
from samesong.matching.search import Searcher
from samesong.matching.shortlist import LocalShard
from samesong.matching.verify import compare_subjects
from samesong.types import (
    SIGNALS,
    AddResult,
    CatalogInfo,
    Group,
    Match,
    Notice,
    QueryResult,
    Track,
    TrackInfo,
)

if TYPE_CHECKING:
    from samesong.da_tacos.featureset import FeatureSet
    from samesong.ingest.tables import Layout

Progress = Callable[[AddResult, int], None]  # called with each result, and the number to expect in all

_SNAPSHOT_LAG = 50  # changes, or a hundredth of the catalog if that is more
_log = logging.getLogger(__name__)


class Catalog:
    """Tracks in a folder (SQLite) or at a database URL. Safe to share between threads.

    >>> with Catalog("music.catalog") as catalog:
    ...     catalog.add("Music/")
    ...     matches = catalog.query("cover.mp3").matches
    """

    def __init__(self, location: Location = DEFAULT_CATALOG, *, create: bool = True) -> None:
        self.store = Store(location, create=create)
        self._index: CandidateIndex | None = None
        self._loading = threading.Lock()
        renew_after_fork(self, Catalog._drop_index)
        url = self.store.engine.url
        if url.drivername == "sqlite":
            self._snapshot = Path(str(url.database)).with_suffix(".index")
        else:
            self._snapshot = cache_folder() / f"{self.store.counters().identity}.index"
        snapshot.drop_if_ahead(self.store, self._snapshot)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.store.counters().tracks

    def close(self) -> None:
        self.store.close()

    def add(
        self,
        *sources: FilePath | Track | Iterable[FilePath | Track],
        transcribe: bool | str = False,
        features: str | Iterable[str] = (),
        settings: FeatureSettings | None = None,
        jobs: int | None = None,
        layout: "Layout | None" = None,
        progress: Progress | None = None,
    ) -> list[AddResult]:
        """Add or replace audio files, folders, manifests and tracks. Bad input gives a failed result.

        `transcribe`, here and elsewhere, is True for the default Whisper model, or a model's name or folder.
        `features` are the Da-TACOS features to store too. `settings` also say how to read precomputed chroma.
        """
        from samesong.ingest.sources import read_sources

        recipe = Recipe.of(transcribe, features, settings)
        origins: dict[str, str] = {}
        items = list(read_sources(flatten(sources), layout, origins))
        return self.add_items(items, recipe, jobs=jobs, progress=progress, origins=origins)

    def query(
        self,
        path: FilePath | None = None,
        *,
        id: str | None = None,
        title: str | None = None,
        artist: str | None = None,
        lyrics: str | None = None,
        use: str | Iterable[str] = SIGNALS,
        top: int = DEFAULT_TOP,
        min_score: float | None = None,
        method: str | None = None,
        chroma: str | None = None,
        transcribe: bool | str = False,
        settings: FeatureSettings | None = None,
        encoding: str = "utf-8",
    ) -> QueryResult:
        """Find the versions of a file, of a stored track (which is left out), or of a title or lyrics.

        Text given with a file or id replaces its own. Matches with the verdict `none` need a `min_score`.
        `method` names a published method to judge the audio, on `chroma`. `encoding` is the lyrics file's.
        """
        verifier = parse_verifier(method, chroma)
        options = QueryOptions(parse_signals(use), top, min_score, verifier)
        if path is not None and id is not None:
            raise InputError("a query is a file or an id, not both")
        if transcribe and path is None:
            raise InputError("only a file is transcribed for a query: `reindex` transcribes stored tracks")
        subject = None
        if path is not None:
            recipe = Recipe.of(transcribe, verifier.sets, settings)
            subject = file_subject(path, options.use, self.store, recipe, encoding)
        elif id is not None:
            subject = stored_subject(self.store, id, options.use, verifier)
        return self.searcher().query(with_text(subject, title, artist, lyrics), options, id)

    def compare(
        self,
        a: str,
        b: str,
        *,
        use: str | Iterable[str] = SIGNALS,
        method: str | None = None,
        chroma: str | None = None,
    ) -> Match:
        """Compare two stored tracks, by id."""
        signals, verifier = parse_signals(use), parse_verifier(method, chroma)
        first, second = (stored_subject(self.store, id, signals, verifier) for id in (a, b))
        return compare_subjects(first, second, signals, verifier)

    def dedup(
        self,
        *,
        use: str | Iterable[str] = SIGNALS,
        again: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Group]:
        """Link the tracks that no earlier run has (or all `again`), and give every group. It deletes nothing.

        `progress` is called with the number of tracks done, and the number to do.
        """
        from samesong.dedup.linking import check_all

        check_all(self.searcher(), parse_signals(use), again=again, progress=progress)
        return self.groups(use=use)

    def groups(self, id: str | None = None, *, use: str | Iterable[str] = SIGNALS) -> list[Group]:
        """The groups by the links found so far: all of them, or those of one track."""
        from samesong.dedup.groups import find_groups

        return find_groups(self.store, parse_signals(use), id, local=True)

    def links(self, id: str) -> tuple[Match, ...]:
        """A track's stored matches, best first."""
        return tuple(stored_matches(self.store, self.store.record(id).key))

    def notices(self, id: str | None = None) -> list[Notice]:
        """What the groups do not show, such as lapsed decisions: all of it, or what names one track."""
        from samesong.dedup.notices import find_notices

        return find_notices(self.store, id)

    def review(self, a: str, b: str, decision: str) -> None:
        """Overrule the evidence on a pair: confirm, reject, duplicate, cover, or forget that.

        The decision holds until the recording of either track changes.
        """
        from samesong.dedup.review import record_decision

        record_decision(self.store, a, b, parse_decision(decision))

    def remove(self, *ids: str | Iterable[str]) -> list[str]:
        """Remove tracks, in one transaction. Returns the ids that were there. No audio file is touched."""
        flat = list(filter(storable, flatten(ids)))
        effects = self.store.write([Remove(id) for id in flat])
        return [id for id, effect in zip(flat, effects, strict=True) if effect == "removed"]

    def reindex(
        self,
        *,
        transcribe: bool | str = False,
        features: str | Iterable[str] = (),
        settings: FeatureSettings | None = None,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> list[AddResult]:
        """Extract again where descriptors are of another version, and rebuild the candidate index.

        Also compute the transcripts and `features` that audio lacks, if asked. Run it again to resume.
        """
        recipe = Recipe.of(transcribe, features, settings)
        extras = (*recipe.features, *[TRANSCRIPT] * bool(transcribe))
        ids = self.store.outdated((*EXTRACTED, *extras))
        outdated = set(self.store.outdated())
        items: list[Track | AddResult] = []
        for track in (record.track for page in pages(ids) for record in self.store.by_id(page)):
            if is_precomputed(track.path or ""):
                if track.id in outdated:  # how its file was read is not stored
                    items.append(AddResult(track.id, "failed", "precomputed chroma must be added again"))
            elif extras or track.id in outdated or os.path.exists(track.path or ""):  # noqa: PTH110
                items.append(track)  # a track whose file is gone does without its quality
        results = self._add(items, recipe, jobs, progress)
        index = CandidateIndex()
        index.catch_up(self.store)
        self._index = index
        self._save(index)
        drop_superseded(self.store)
        return results

    def ids(self) -> Iterator[str]:
        return self.store.ids()

    def info(self, id: str) -> TrackInfo:
        return self.store.info(id)

    def features(self, id: str) -> "FeatureSet":
        """The Da-TACOS features that are stored for a track."""
        from samesong.da_tacos.stored import from_sets

        return from_sets(self.store.record(id, DA_TACOS).sets, DA_TACOS)

    def summary(self) -> CatalogInfo:
        return self.store.summary()

    def searcher(self) -> Searcher:
        """The query path, over an index that holds every committed change."""
        with self._loading:
            if self._index is None:
                index = snapshot.load(self.store, self._snapshot)
                saved = index.sequence
                useless = not saved and self._snapshot.exists()
                index.catch_up(self.store)
                if index.sequence > saved and (useless or self._lags(saved)):
                    self._save(index)
                self._index = index
            else:
                self._index.catch_up(self.store)
            return Searcher(self.store, LocalShard(self._index))

    def add_items(
        self,
        items: Sequence[Track | AddResult],
        recipe: Recipe,
        *,
        jobs: int | None = None,
        progress: Progress | None = None,
        origins: dict[str, str] | None = None,
    ) -> list[AddResult]:
        """`add`, for what `read_sources` has already read and checked. Failures name their `origins`."""
        results = self._add(items, recipe, jobs, progress, origins)
        # A large batch pays for its own indexing, so that the next query does not.
        if len(items) >= _SNAPSHOT_LAG and self._lags(snapshot.saved_sequence(self.store, self._snapshot)):
            loaded = self._index
            self.searcher()  # which saves an index that it has to load
            if loaded:
                self._save(loaded)
        return results

    def _add(
        self,
        items: Sequence[Track | AddResult],
        recipe: Recipe,
        jobs: int | None,
        progress: Progress | None,
        origins: dict[str, str] | None = None,
    ) -> list[AddResult]:
        from samesong.ingest.adding import add_tracks

        results = []
        for result in add_tracks(self.store, items, jobs, recipe, origins):
            results.append(result)
            if progress:
                progress(result, len(items))
        return results

    def _drop_index(self) -> None:
        """At a fork, another thread may have held its locks, or been changing it."""
        self._index, self._loading = None, threading.Lock()

    def _lags(self, saved: int) -> bool:
        _, sequence, tracks = self.store.counters()
        return sequence - saved >= max(_SNAPSHOT_LAG, tracks // 100)

    def _save(self, index: CandidateIndex) -> None:
        try:
            snapshot.save(index, self.store, self._snapshot)
        except OSError as error:  # the catalog is whole without it
            _log.warning("cannot save the index at %s: %s", self._snapshot, error.strerror)
