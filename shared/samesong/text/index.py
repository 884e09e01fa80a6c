"""A TF-IDF inverted index of titles or of lyrics, which grows and shrinks without refitting.

Documents carry no IDF (SMART's lnc.ltc), so nothing stored depends on the rest of the catalog. A
query goes `query_terms`, `TextIndex.statistics` (summed over shards), `weigh`, `TextIndex.search`.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from samesong.text.segment import COLUMNS, MAX_DOCUMENTS, MAX_POSTINGS, IndexSegment
from samesong.text.weighting import SHORTLIST, TextSignal, blend, hash_strings, query_terms, weigh
from samesong.types import Track

__all__ = ["SHORTLIST", "VERSION", "TextIndex", "TextSignal", "blend", "query_terms", "weigh"]

VERSION = 3  # of the terms and the arrays: a snapshot of another version must be rebuilt

_TIE_BREAK_MASK = 2**10 - 1  # the low bits of a float32 relevance, which break ties
_BELOW_ONE = np.nextafter(np.float32(1), np.float32(0))


class TextIndex:
    """Immutable segments, merged as in a log-structured tree.

    `statistics` and `search` may run in several threads at once, but not during `extend` or `remove`.
    """

    def __init__(self, signal: TextSignal) -> None:
        self.signal = signal
        self._segments: list[IndexSegment] = []

    @property
    def nbytes(self) -> int:
        return sum(segment.nbytes for segment in self._segments)

    def add(self, slots: np.ndarray, tracks: Sequence[Track]) -> None:
        """Index tracks under slots that are above all earlier ones. Those without text are skipped."""
        self.extend(self.prepare(slots, tracks))

    def prepare(self, slots: np.ndarray, tracks: Sequence[Track]) -> list[IndexSegment]:
        """The slow half of `add`, during which searches may go on."""
        slots = np.asarray(slots, np.int64)
        if len(slots) != len(tracks):
            raise ValueError("every track needs one slot")
        last = self._segments[-1].slots[-1] if self._segments else -1
        if (np.diff(slots, prepend=last) <= 0).any():
            raise ValueError("slots must be strictly increasing")

        batch: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        postings, built = 0, []
        for row, track in enumerate(tracks):
            terms, weights = query_terms(self.signal, track)
            if len(terms):
                batch[row] = terms, weights
                postings += len(terms)
            if batch and (len(batch) == MAX_DOCUMENTS or postings >= MAX_POSTINGS or row == len(tracks) - 1):
                hashes = hash_strings(tracks[i].id for i in batch)
                tie_breaks = (np.array(hashes) & _TIE_BREAK_MASK).astype(np.uint16)
                built.append(IndexSegment.build(slots[list(batch)], tie_breaks, list(batch.values())))
                batch, postings = {}, 0
        return built

    def extend(self, prepared: list[IndexSegment]) -> None:
        self._segments += prepared
        self._settle()

    def remove(self, slots: np.ndarray) -> None:
        """Stop finding and counting these documents. Unknown slots are ignored."""
        slots = np.asarray(slots, np.int64)
        for segment in self._segments:
            segment.remove(slots)
        self._settle()

    def statistics(self, terms: np.ndarray, only: np.ndarray | None = None) -> tuple[int, np.ndarray]:
        """The number of live documents, and how many of them hold each term. `only` marks slots to count."""
        terms = np.asarray(terms, np.uint32)
        documents, frequencies = 0, np.zeros(len(terms), np.int64)
        for segment, chosen in self._holding(only):
            documents += segment.count if chosen is None else int(np.count_nonzero(chosen))
            frequencies += segment.frequencies(terms, chosen)
        return documents, frequencies

    def search(
        self, terms: np.ndarray, weights: np.ndarray, k: int, only: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The slots and float32 relevance of the `k` best documents, best first.

        Relevance is a cosine whose last bits come from a hash of the track's id. Equal texts thus
        rank alike whatever their slots, and the results of shards merge by relevance alone. Any
        that still tie with the last one are returned too.
        """
        terms, weights = np.asarray(terms, np.uint32), np.asarray(weights, np.float32)
        slots, relevance = np.empty(0, np.int64), np.empty(0, np.float32)
        floor = np.finfo(np.float32).tiny
        for segment, chosen in self._holding(only) if k > 0 else ():
            cosines = segment.cosines(terms, weights)
            rows = np.flatnonzero(cosines >= floor if chosen is None else (cosines >= floor) & chosen)
            bits = np.minimum(cosines[rows], _BELOW_ONE).view(np.int32) & ~_TIE_BREAK_MASK
            slots = np.concatenate([slots, segment.slots[rows]])
            relevance = np.concatenate([relevance, (bits | segment.tie_breaks[rows]).view(np.float32)])
            if len(slots) >= k:
                cut = np.partition(relevance, -k)[-k]
                best = relevance >= cut
                slots, relevance = slots[best], relevance[best]
                floor = (cut.view(np.int32) & ~_TIE_BREAK_MASK).view(np.float32)
        order = np.argsort(-relevance, kind="stable")
        return slots[order], relevance[order]

    def purge(self) -> None:
        """Leave no trace of what was removed."""
        self._settle(purge=True)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Plain arrays for a snapshot: each column of all segments end to end, and their `sizes`."""
        sizes = [[len(getattr(segment, name)) for name in COLUMNS] for segment in self._segments]
        arrays = {"sizes": np.array(sizes, np.int64).reshape(-1, len(COLUMNS))}
        for name in COLUMNS:
            pieces = [getattr(segment, name) for segment in self._segments]
            arrays[name] = np.concatenate(pieces) if pieces else np.empty(0, np.uint8)
        return arrays

    @classmethod
    def from_arrays(cls, signal: TextSignal, arrays: Mapping[str, np.ndarray]) -> "TextIndex":
        """Open a snapshot. The arrays are shared, never written, and may be memory-mapped."""
        index = cls(signal)
        ends = np.cumsum(arrays["sizes"], axis=0)
        columns = {name: np.asarray(arrays[name]) for name in COLUMNS}
        columns["live"] = columns["live"].copy()
        pieces = [np.split(columns[name], ends[:, i])[:-1] for i, name in enumerate(COLUMNS)]
        index._segments = [IndexSegment(*parts) for parts in zip(*pieces, strict=True)]
        return index

    def _holding(self, only: np.ndarray | None) -> Iterator[tuple[IndexSegment, np.ndarray | None]]:
        """The segments that have live documents among the slots marked, each with a mark for its rows."""
        for segment in self._segments:
            chosen = None if only is None else only[segment.slots] & segment.live
            if chosen is None or chosen.any():
                yield segment, chosen

    def _settle(self, purge: bool = False) -> None:
        """Merge neighbours of like size, and rewrite a segment once a quarter of it is removed."""
        settled: list[IndexSegment] = []
        for segment in self._segments:
            if not segment.count:
                continue
            if len(segment.dead) and (purge or 4 * segment.count <= 3 * len(segment.slots)):
                segment = IndexSegment.merge([segment])
            while settled and _should_merge(settled[-1], segment):
                segment = IndexSegment.merge([settled.pop(), segment])
            settled.append(segment)
        self._segments = settled


def _should_merge(older: IndexSegment, newer: IndexSegment) -> bool:
    return (
        older.count <= 2 * newer.count
        and older.count + newer.count <= MAX_DOCUMENTS
        and len(older.rows) + len(newer.rows) <= MAX_POSTINGS
    )
