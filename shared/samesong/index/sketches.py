"""A shard's sketches, end to end in one array, for the rough pass."""

from collections.abc import Mapping, Sequence

import numpy as np

from samesong._util.parallel import share
from samesong.features import sketch

_GRAIN = 200  # candidates


class SketchIndex:
    """Slot n's frames lie between edges n and n + 1. Alignments may run together, but not with changes."""

    def __init__(self) -> None:
        self._slots = 0
        self._frames = np.zeros((0, sketch.WORDS), np.int16)
        self._edges, self._nulls = np.zeros(1, np.int64), np.zeros(0, np.float32)

    @property
    def nbytes(self) -> int:
        return self._frames.nbytes + self._edges.nbytes + self._nulls.nbytes

    def add(self, stored: Sequence[bytes | None]) -> None:
        """The sketches of the next slots. None: a track without audio."""
        if not stored:
            return
        frames, nulls = zip(*(sketch.from_bytes(data or bytes(4)) for data in stored), strict=True)
        first, self._slots = self._slots, self._slots + len(stored)
        edges = self._edges[first] + np.cumsum([len(one) for one in frames])
        self._frames, self._nulls = grown(self._frames, edges[-1]), grown(self._nulls, self._slots)
        self._edges = grown(self._edges, self._slots + 1)
        self._frames[self._edges[first] : edges[-1]] = np.concatenate(frames)
        self._edges[first + 1 : self._slots + 1], self._nulls[first : self._slots] = edges, nulls

    def purge(self, live: np.ndarray) -> None:
        """Reclaim the space of the slots that are not in the bitmap `live`."""
        kept = np.unpackbits(live, count=self._slots, bitorder="little").astype(bool)
        lengths = np.diff(self._edges[: self._slots + 1])
        self._frames = self._frames[: self._edges[self._slots]][np.repeat(kept, lengths)]
        self._edges[1 : self._slots + 1] = np.cumsum(lengths * kept)

    def align(self, query: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Each slot's log score against a sketch in every key, less its null level. NaN: not aligned."""
        from samesong.alignment.rough import rough_pass  # a search by text has no need of numba

        query, scores = np.array(query, np.int16), np.empty(len(slots), np.float32)

        def work(part: slice) -> None:
            scores[part] = rough_pass(
                query, self._frames, self._edges[slots[part]], self._edges[slots[part] + 1]
            )

        share(work, len(slots), grain=_GRAIN)
        return np.asarray(np.log1p(scores) - self._nulls[slots])

    def to_arrays(self) -> dict[str, np.ndarray]:
        edges = self._edges[: self._slots + 1].copy()
        return {"frames": self._frames[: edges[-1]], "edges": edges, "nulls": self._nulls[: self._slots]}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "SketchIndex":
        index = cls()
        index._frames, index._edges, index._nulls = arrays["frames"], arrays["edges"], arrays["nulls"]
        index._slots = len(index._nulls)
        return index


def grown(array: np.ndarray, size: int) -> np.ndarray:
    """With room for `size` rows, and some more if it has to be copied."""
    if size <= len(array):
        return array
    return np.pad(array, [(0, size + size // 16 - len(array))] + [(0, 0)] * (array.ndim - 1))
