"""One shard of the candidate index. It is derived from the catalog, and follows its change sequence."""

import threading
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from samesong.catalog.database import pages
from samesong.catalog.derived import fill_in
from samesong.catalog.history import Moment, require_passed
from samesong.catalog.selection import Clauses
from samesong.catalog.store import Record, Store
from samesong.features import segments
from samesong.features.descriptors import DERIVED, LANDMARKS, SEGMENTS, SKETCH, TRANSCRIPT, VERSIONS
from samesong.features.transcript import with_all_words
from samesong.index.landmarks import LandmarkIndex
from samesong.index.locking import SharedLock
from samesong.index.messages import Found, Hits, SearchRequest, TermCounts
from samesong.index.parts import Parts
from samesong.index.sketches import SketchIndex, grown
from samesong.index.vectors import VectorIndex
from samesong.text.index import VERSION as TEXT_VERSION
from samesong.text.index import TextIndex, TextSignal

_SETS = (*DERIVED, TRANSCRIPT)
_TRAINING_TRACKS = 5000
_TEXT_SIGNALS: tuple[TextSignal, ...] = ("title", "lyrics")


def index_name(identity: str) -> str:
    """A catalog's identity, with the versions of what is indexed. Only indexes of one name are alike."""
    return ":".join(map(str, (identity, TEXT_VERSION, *(VERSIONS[name] for name in _SETS))))


class CandidateIndex:
    """Holds the tracks whose key is `shard` modulo `shards`. Safe to share between threads.

    Each version of a track gets a new slot, so the indexes only ever append, and mark old slots dead.
    """

    def __init__(self, shard: int = 0, shards: int = 1) -> None:
        self.shard, self.shards = shard, shards
        self.sequence = 0  # of the last change taken in
        self.moment = Moment()  # a state of the catalog that came at or after all those changes
        self.erased = 0  # the last change that was an erasure, of which an earlier snapshot holds traces
        self._lock, self._following = SharedLock(), threading.Lock()
        self._used = self._unpurged = 0  # slots
        self._keys = np.zeros(0, np.int64)  # by slot
        self._live = np.zeros(0, np.uint8)  # a bit a slot
        self._slots = np.zeros(0, np.int64)  # by key // shards; one more than the slot, or 0
        self._outdated: set[int] = set()
        self._vectors, self._landmarks, self._sketches = VectorIndex(), LandmarkIndex(), SketchIndex()
        self._parts = Parts()
        self._text = {signal: TextIndex(signal) for signal in _TEXT_SIGNALS}

    def catch_up(self, store: Store) -> int:
        """Take in every change that is committed, and give the number of this shard's.

        Raises `DivergedError` if the index holds changes that the catalog has lost.
        """
        changes = 0
        with self._following:
            if (latest := store.counters().moment) == self.moment and latest.sequence == self.sequence:
                return 0
            require_passed(store.engine, self.moment)
            for page in store.changes(self.sequence, _SETS, self.shard, self.shards):
                fill_in(store, page)
                self.moment = latest if page[-1].sequence <= latest.sequence else store.counters().moment
                self._apply(page)
                changes += len(page)
                if self._vectors.exact and self._vectors.outgrown:
                    self._swap(store, *self._retrained(store), finish=False)
            if self._vectors.building:
                with self._lock.exclusive():
                    self._vectors.finish_building()
            if self.sequence <= latest.sequence:
                self.sequence, self.moment = latest.sequence, latest
        return changes

    def retrain(self, store: Store) -> bool:
        """Replace a vector index that has been outgrown. Searches and changes go on meanwhile."""
        if not self._vectors.outgrown:
            return False
        retrained = self._retrained(store)
        with self._following:
            self._swap(store, *retrained, finish=True)
        return True

    def statistics(
        self, terms: Mapping[TextSignal, np.ndarray], only: Clauses = ()
    ) -> dict[TextSignal, TermCounts]:
        with self._lock.shared():
            chosen = self._selected(only)
            return {
                name: TermCounts(*self._text[name].statistics(asked, chosen)) for name, asked in terms.items()
            }

    def search(self, request: SearchRequest, store: Store) -> Hits:
        with self._lock.shared():
            audio, landmarks, text, chosen = None, None, {}, self._selected(request.only)
            if request.vectors is not None and self._used:
                scores, slots = self._nearest(request, request.vectors, chosen, store)
                audio = Found(np.where(slots < 0, -1, self._keys[slots]), scores)
            if request.landmarks is not None:
                slots, scores = self._landmarks.search(request.landmarks, request.landmark_k, chosen)
                landmarks = Found(self._keys[slots], scores)
            for signal, query in request.text.items():
                slots, scores = self._text[signal].search(*query, chosen)
                text[signal] = Found(self._keys[slots], scores)
            outdated = len(self._outdated)
            if outdated and chosen is not None:
                outdated = int(chosen[self._slots_of(np.fromiter(self._outdated, np.int64))].sum())
            return Hits(audio, text, outdated, landmarks)

    def align(self, query: np.ndarray, keys: np.ndarray) -> Found:
        """The rough pass of a sketch in every key, on those of the tracks that this shard holds."""
        with self._lock.shared():
            slots = self._slots_of(keys)
            return Found(self._keys[slots], self._sketches.align(query, slots))

    def sizes(self) -> dict[str, int]:
        """Bytes for each signal. Keys and facets count with the audio."""
        with self._lock.shared():
            maps = self._keys.nbytes + self._live.nbytes + self._slots.nbytes + self._parts.nbytes
            return {
                "audio": self._vectors.nbytes + self._landmarks.nbytes + self._sketches.nbytes + maps,
                **{str(name): i.nbytes for name, i in self._text.items()},
            }

    def to_arrays(self) -> dict[str, np.ndarray]:
        with self._following:  # searches go on meanwhile
            arrays = {
                "counts": np.array([self.sequence, self._used, self._unpurged, *self.moment]),
                "keys": self._keys.copy(),
                "live": self._live.copy(),
                "slots": self._slots.copy(),
                "outdated": np.array(sorted(self._outdated), np.int64),
            }
            parts: dict[str, dict[str, np.ndarray]] = {
                "audio": self._vectors.to_arrays(),
                "sketches": self._sketches.to_arrays(),
                "landmarks": self._landmarks.to_arrays(),
                "facets": self._parts.to_arrays(),
                **{str(name): i.to_arrays() for name, i in self._text.items()},
            }
        return arrays | {
            f"{part}.{name}": array for part, held in parts.items() for name, array in held.items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], shard: int, shards: int) -> "CandidateIndex":
        def part(prefix: str) -> dict[str, np.ndarray]:
            return {name.partition(".")[2]: arrays[name] for name in arrays if name.startswith(f"{prefix}.")}

        index = cls(shard, shards)
        index.sequence, index._used, index._unpurged, *moment = arrays["counts"].tolist()
        index.moment = Moment(*moment)
        index._keys, index._live, index._slots = arrays["keys"], arrays["live"], arrays["slots"]
        index._outdated = set(arrays["outdated"].tolist())
        index._vectors = VectorIndex.from_arrays(part("audio"))
        index._landmarks = LandmarkIndex.from_arrays(part("landmarks"))
        index._sketches = SketchIndex.from_arrays(part("sketches"))
        index._parts = Parts.from_arrays(part("facets"))
        index._text = {signal: TextIndex.from_arrays(signal, part(signal)) for signal in _TEXT_SIGNALS}
        return index

    def _is_live(self) -> np.ndarray:
        return np.unpackbits(self._live, count=self._used, bitorder="little").view(bool)

    def _selected(self, only: Clauses) -> np.ndarray | None:
        """Marks the live slots that meet the clauses, if there are any."""
        return self._parts.selected(only, self._used) & self._is_live() if only else None

    def _nearest(
        self, request: SearchRequest, vectors: np.ndarray, chosen: np.ndarray | None, store: Store
    ) -> tuple[np.ndarray, np.ndarray]:
        index, live, fraction = self._vectors, self._live, 1.0
        if chosen is not None:
            live, fraction = np.packbits(chosen, bitorder="little"), float(chosen.mean())
            if not index.exact:
                own = self._parts.vectors(request.only, chosen, partial(self._stored_vectors, store))
                index = index if own is None else own
        if request.skip is not None and len(request.skip):
            _clear(live := live.copy(), self._slots_of(request.skip))
        return index.search(vectors, request.k, live, fraction, self.shards)

    def _retrained(self, store: Store) -> tuple[VectorIndex, int]:
        """An index for the catalog's present size, and how many slots it has been given."""
        used, sample = self._used, sorted(store.by_key(store.sample(_TRAINING_TRACKS), (SEGMENTS,)))
        fill_in(store, sample, (SEGMENTS,))
        points = _vectors(np.arange(len(sample)), sample)[1]
        each = len(points) / max(len(sample), 1)
        expected = max(len(self._vectors), round(each * store.counters().size.with_audio / self.shards))
        vectors = (
            VectorIndex.trained(points, expected) if len(points) > segments.DIMENSIONS else VectorIndex()
        )
        self._fill(vectors, store, range(used))
        return vectors, used

    def _swap(self, store: Store, vectors: VectorIndex, filled: int, *, finish: bool) -> None:
        self._fill(vectors, store, range(filled, self._used))
        if finish and vectors.building:
            vectors.finish_building()
            vectors.purge(self._live)  # of what was erased meanwhile
        with self._lock.exclusive():
            self._vectors = vectors

    def _fill(self, vectors: VectorIndex, store: Store, slots: range) -> None:
        for page in pages(slots):
            with self._lock.shared():
                live = np.array(page)[self._is_live()[page]]
            vectors.add(*self._stored_vectors(store, live))

    def _stored_vectors(self, store: Store, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A track that has changed since gets a new slot once that is taken in."""
        by_key = dict(zip(self._keys[slots].tolist(), slots.tolist(), strict=True))
        records = sorted(store.by_key(by_key, (SEGMENTS,)))
        fill_in(store, records, (SEGMENTS,))
        return _vectors(np.array([by_key[one.key] for one in records], np.int64), records)

    def _slots_of(self, keys: np.ndarray) -> np.ndarray:
        """The slots of those keys that this shard holds."""
        places = keys[(keys % self.shards == self.shard) & (keys >= 0)] // self.shards
        slots = self._slots[places[places < len(self._slots)]]
        return np.asarray(slots[slots > 0] - 1)

    def _apply(self, records: Sequence[Record]) -> None:
        """Searches wait only while what has been prepared is put in its place."""
        live = [record for record in records if not record.removed]
        slots = np.arange(self._used, self._used + len(live))
        tracks = [with_all_words(record.track, record.sets) for record in live]
        texts = {signal: index.prepare(slots, tracks) for signal, index in self._text.items()}
        vectors = self._vectors.prepare(*_vectors(slots, live))
        with self._lock.exclusive():
            self._place(records, live, slots)
            for signal, index in self._text.items():
                index.extend(texts[signal])
            self._sketches.add([record.sets.get(SKETCH) for record in live])
            self._landmarks.add(slots, [np.frombuffer(one.sets.get(LANDMARKS, b""), "<u4") for one in live])
            self._parts.add(slots, [record.track for record in live])
            self._vectors.extend(*vectors)
            self.sequence = records[-1].sequence

    def _place(self, records: Sequence[Record], live: Sequence[Record], slots: np.ndarray) -> None:
        """Retire the slots of the records, and give those that are live their new ones."""
        changed = np.array([record.key for record in records])
        places = changed // self.shards
        self._slots = grown(self._slots, places.max() + 1)
        erased = max((record.sequence for record in records if record.erasure is not None), default=0)
        self._retire(self._slots_of(changed), purge=bool(erased))
        self.erased = max(self.erased, erased)
        self._slots[places] = 0
        self._outdated -= {record.key for record in records}

        keys = np.array([record.key for record in live], np.int64)
        self._used += len(live)
        self._keys, self._live = grown(self._keys, self._used), grown(self._live, self._used // 8 + 1)
        self._keys[slots], self._slots[keys // self.shards] = keys, slots + 1
        np.bitwise_or.at(self._live, slots // 8, (1 << slots % 8).astype(np.uint8))
        self._outdated |= {record.key for record in live if record.content and SEGMENTS not in record.sets}

    def _retire(self, slots: np.ndarray, *, purge: bool) -> None:
        inverted: list[LandmarkIndex | TextIndex] = [self._landmarks, *self._text.values()]
        if len(slots):
            _clear(self._live, slots)
            for index in inverted:
                index.remove(slots)
            self._unpurged += len(slots)
        if self._unpurged and (purge or self._unpurged > np.bitwise_count(self._live).sum() / 4):
            self._vectors.purge(self._live)
            self._sketches.purge(self._live)
            self._parts.purge(self._is_live())
            for index in inverted:
                index.purge()
            self._unpurged = 0


def _vectors(slots: np.ndarray, records: Sequence[Record]) -> tuple[np.ndarray, np.ndarray]:
    """The slot of each of the records' vectors, and the vectors."""
    data = [record.sets.get(SEGMENTS, b"") for record in records]
    counts = np.array([len(one) // segments.DIMENSIONS for one in data], int)
    return np.repeat(slots, counts), segments.from_bytes(b"".join(data))


def _clear(bitmap: np.ndarray, slots: np.ndarray) -> None:
    np.bitwise_and.at(bitmap, slots // 8, ~(1 << slots % 8).astype(np.uint8))
