"""The Python interface: every stage in one process."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from platformdirs import user_cache_path

from samesong.audio.content import FilePath
from samesong.candidates import snapshot
from samesong.candidates.index import CandidateIndex
from samesong.candidates.shortlist import LocalShard
from samesong.catalog.changes import Remove
from samesong.catalog.database import Location
from samesong.catalog.store import Store, storable
from samesong.errors import InputError
from samesong.options import DEFAULT_CATALOG, DEFAULT_TOP, QueryOptions, flatten, parse_signals
from samesong.ranking.verify import compare_subjects
from samesong.search import Searcher
from samesong.subjects import file_subject, stored_subject, with_text
from samesong.types import SIGNALS, AddResult, CatalogInfo, Match, QueryResult, Track, TrackInfo

if TYPE_CHECKING:
    from samesong.ingest.manifest import Layout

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
        url = self.store.engine.url
        if url.drivername == "sqlite":
            self._snapshot = Path(str(url.database)).with_suffix(".index")
        else:
            self._snapshot = user_cache_path("samesong") / f"{self.store.counters().identity}.index"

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
        jobs: int | None = None,
        layout: "Layout | None" = None,
        progress: Progress | None = None,
    ) -> list[AddResult]:
        """Add or replace audio files, folders, manifests and tracks. Bad input gives a failed result."""
        from samesong.ingest.sources import read_sources

        return self.add_items(list(read_sources(flatten(sources), layout)), jobs=jobs, progress=progress)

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
    ) -> QueryResult:
        """Find the versions of a file, of a stored track (which is left out), or of a title or lyrics.

        Text given with a file or id replaces its own. Matches with the verdict `none` need a `min_score`.
        """
        options = QueryOptions(parse_signals(use), top, min_score)
        if path is not None and id is not None:
            raise InputError("a query is a file or an id, not both")
        subject = None
        if path is not None:
            subject = file_subject(path, options.use, self.store)
        elif id is not None:
            subject = stored_subject(self.store, id, options.use)
        return (
            self.searcher().search(with_text(subject, title, artist, lyrics), options, leave_out=id).result()
        )

    def compare(self, a: str, b: str, *, use: str | Iterable[str] = SIGNALS) -> Match:
        """Compare two stored tracks, by id."""
        signals = parse_signals(use)
        return compare_subjects(
            stored_subject(self.store, a, signals), stored_subject(self.store, b, signals), signals
        )

    def remove(self, *ids: str | Iterable[str]) -> list[str]:
        """Remove tracks, in one transaction. Returns the ids that were there. No audio file is touched."""
        flat = list(filter(storable, flatten(ids)))
        effects = self.store.write([Remove(id) for id in flat])
        return [id for id, effect in zip(flat, effects, strict=True) if effect == "removed"]

    def reindex(self, *, jobs: int | None = None, progress: Progress | None = None) -> list[AddResult]:
        """Extract again where descriptors are of another version, and rebuild the candidate index."""
        results = self.add_items(
            [self.store.record(id).track for id in self.store.outdated()], jobs=jobs, progress=progress
        )
        index = CandidateIndex()
        index.catch_up(self.store)
        self._index = index
        self._save(index)
        return results

    def ids(self) -> Iterator[str]:
        return self.store.ids()

    def info(self, id: str) -> TrackInfo:
        return self.store.info(id)

    def summary(self) -> CatalogInfo:
        return self.store.summary()

    def searcher(self) -> Searcher:
        """The query path, over an index that holds every committed change."""
        with self._loading:
            fresh = self._index is None
            if self._index is None:
                self._index = snapshot.load(self.store, self._snapshot)
            if self._index.catch_up(self.store) and fresh and self._snapshot_lags():
                self._save(self._index)
            return Searcher(self.store, LocalShard(self._index))

    def add_items(
        self, items: Sequence[Track | AddResult], *, jobs: int | None = None, progress: Progress | None = None
    ) -> list[AddResult]:
        """`add`, for what `read_sources` has already read and checked."""
        from samesong.ingest.adding import add_tracks

        results = []
        for result in add_tracks(self.store, items, jobs):
            results.append(result)
            if progress:
                progress(result, len(items))
        # A large batch pays for its own indexing, so that the next query does not.
        if len(items) >= _SNAPSHOT_LAG and self._snapshot_lags():
            self.searcher()
            if self._index and self._snapshot_lags():
                self._save(self._index)
        return results

    def _snapshot_lags(self) -> bool:
        _, sequence, tracks = self.store.counters()
        return sequence - snapshot.saved_sequence(self.store, self._snapshot) >= max(
            _SNAPSHOT_LAG, tracks // 100
        )

    def _save(self, index: CandidateIndex) -> None:
        try:
            snapshot.save(index, self.store, self._snapshot)
        except OSError as error:  # the catalog is whole without it
            _log.warning("cannot save the index at %s: %s", self._snapshot, error.strerror)


def compare(a: FilePath, b: FilePath, *, use: str | Iterable[str] = SIGNALS) -> Match:
    """Audio file `b` as a match of audio file `a`, judged as in a catalog of 1,000 tracks."""
    signals = parse_signals(use)
    return compare_subjects(file_subject(a, signals), file_subject(b, signals), signals)
