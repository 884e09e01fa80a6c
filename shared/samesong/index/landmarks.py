"""An inverted index of landmarks, which finds the tracks that share a few seconds of audio with a query.

A track's score is the number of distinct hashes that it shares with the query at one offset in time, so it
does not depend on the rest of the catalog.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

_MAX_POSTINGS = 2**24  # bounds the time and memory of any one merge


class _Segment(NamedTuple):
    """Postings in order of landmark, at 4 bytes each. Only `live` ever changes.

    Where a row takes b bits, the top b bits of a landmark choose one of 2**b buckets, and its posting is the
    rest of the landmark above the row.
    """

    postings: np.ndarray
    starts: np.ndarray  # of each bucket, and the end of the last
    slots: np.ndarray  # of each row
    live: np.ndarray

    @classmethod
    def build(cls, slots: np.ndarray, landmarks: np.ndarray, rows: np.ndarray) -> "_Segment":
        bits = (len(slots) - 1).bit_length()
        packed = landmarks.astype(np.uint64)
        packed <<= bits
        packed |= rows
        packed.sort()
        starts = packed.searchsorted(np.arange(2**bits + 1, dtype=np.uint64) << 32)
        return cls(packed.astype(np.uint32), starts.astype(np.int32), slots, np.ones(len(slots), bool))

    @classmethod
    def merge(cls, segments: Sequence["_Segment"]) -> "_Segment":
        """Join segments that are in slot order, leaving out their removed tracks."""
        parts, first_row = [], 0
        for postings, starts, slots, live in segments:
            bits = (len(slots) - 1).bit_length()
            tops = (np.arange(2**bits) << 32 - bits).astype(np.uint32)
            landmarks, rows = np.repeat(tops, np.diff(starts)) | postings >> bits, postings & 2**bits - 1
            kept, renumbered = live[rows], (np.cumsum(live) + first_row - 1).astype(np.uint32)
            parts.append((slots[live], landmarks[kept], renumbered[rows[kept]]))
            first_row += int(np.count_nonzero(live))
        return cls.build(*(np.concatenate(column) for column in zip(*parts, strict=True)))


class LandmarkIndex:
    """Immutable segments, merged as in a log-structured tree.

    `search` may run in several threads at once, but not during `add` or `remove`.
    """

    def __init__(self) -> None:
        self._segments: list[_Segment] = []

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for segment in self._segments for column in segment)

    def add(self, slots: np.ndarray, landmarks: Sequence[np.ndarray]) -> None:
        """Index each track's `stored_landmarks` under slots that are above all earlier ones."""
        slots = np.asarray(slots, np.int64)
        if len(slots) != len(landmarks):
            raise ValueError("every track needs one slot")
        last = self._segments[-1].slots[-1] if self._segments else -1
        if (np.diff(slots, prepend=last) <= 0).any():
            raise ValueError("slots must be strictly increasing")

        sizes = np.array([len(each) for each in landmarks], int)
        tracks = np.flatnonzero(sizes)
        batches = np.cumsum(sizes[tracks]) // _MAX_POSTINGS
        for number in np.unique(batches):
            batch = tracks[batches == number]
            rows = np.repeat(np.arange(len(batch), dtype=np.uint32), sizes[batch])
            joined = np.concatenate([landmarks[at] for at in batch])
            self._segments.append(_Segment.build(slots[batch], joined, rows))
        self._settle()

    def remove(self, slots: np.ndarray) -> None:
        """Stop finding these tracks. Unknown slots are ignored."""
        slots = np.asarray(slots, np.int64)
        for segment in self._segments:
            rows = np.minimum(segment.slots.searchsorted(slots), len(segment.slots) - 1)
            segment.live[rows[segment.slots[rows] == slots]] = False
        self._settle()

    def search(
        self, landmarks: np.ndarray, k: int, only: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The slots and float32 scores of the `k` best tracks for a `query_landmarks`, best first.

        Only tracks with `MIN_VOTES` or more are returned, and any that tie with the last one are too.
        `only` marks the slots that may be.
        """
        from samesong.index.landmark_votes import count_votes  # a search by text has no need of numba

        slots, scores = np.empty(0, np.int64), np.empty(0, np.float32)
        for found, votes in count_votes(np.asarray(landmarks, np.uint32), self._segments if k > 0 else ()):
            slots, scores = np.append(slots, found), np.append(scores, votes)
        order = np.lexsort((slots, -scores))
        order = order if only is None else order[only[slots[order]]]
        if len(order) > k:
            order = order[scores[order] >= scores[order[k - 1]]]
        return slots[order], scores[order]

    def purge(self) -> None:
        """Leave no trace of what was removed."""
        self._settle(purge=True)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Plain arrays for a snapshot: each column of all segments end to end, and their `sizes`."""
        sizes = [[len(column) for column in segment] for segment in self._segments]
        arrays = {"sizes": np.array(sizes, np.int64).reshape(-1, len(_Segment._fields))}
        for name in _Segment._fields:
            pieces = [getattr(segment, name) for segment in self._segments]
            arrays[name] = np.concatenate(pieces) if pieces else np.empty(0, np.uint8)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "LandmarkIndex":
        """Open a snapshot. The arrays are shared, never written, and may be memory-mapped."""
        index = cls()
        ends = np.cumsum(arrays["sizes"], axis=0)
        columns = {name: np.asarray(arrays[name]) for name in _Segment._fields}
        columns["live"] = columns["live"].copy()
        pieces = [np.split(column, ends[:, at])[:-1] for at, column in enumerate(columns.values())]
        index._segments = [_Segment(*parts) for parts in zip(*pieces, strict=True)]
        return index

    def _settle(self, purge: bool = False) -> None:
        """Merge neighbours of like size, and rewrite a segment once a quarter of it is removed."""
        settled: list[_Segment] = []
        for segment in self._segments:
            count = np.count_nonzero(segment.live)
            if not count:
                continue
            if count < len(segment.slots) and (purge or 4 * count <= 3 * len(segment.slots)):
                segment = _Segment.merge([segment])
            while settled and _should_merge(len(settled[-1].postings), len(segment.postings)):
                segment = _Segment.merge([settled.pop(), segment])
            settled.append(segment)
        self._segments = settled


def _should_merge(older: int, newer: int) -> bool:
    return older <= 2 * newer and older + newer <= _MAX_POSTINGS
