"""The parts of a shard that filters select.

An approximate index finds only what is near among all its tracks, so it would miss the covers in a small
collection. A small part therefore gets an exact index of its own, when it is first searched.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from cachetools import LRUCache

from samesong.catalog.selection import Clauses, facets
from samesong.index.sketches import grown
from samesong.index.vectors import VectorIndex
from samesong.types import Track

EXACT_TRACKS = 5000  # in a part that has its own vectors
_KEPT = 8  # parts

# Gives the slot of each vector of some slots, and the vectors.
Fetch = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(slots=True)
class _Part:
    selected: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))  # by slot
    vectors: VectorIndex = field(default_factory=VectorIndex)
    fetched: int = 0  # the slots below this have had their vectors fetched


class Parts:
    """The facets of every slot. Searches may run together, but not with changes."""

    def __init__(self) -> None:
        self._count = 0
        self._hashes, self._slots = np.zeros(0, np.int64), np.zeros(0, np.int32)
        self._parts, self._lock = LRUCache[Clauses, _Part](_KEPT), threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._hashes.nbytes + self._slots.nbytes

    def add(self, slots: np.ndarray, tracks: Sequence[Track]) -> None:
        hashes = [[hash for _, hash in facets(track)] for track in tracks]
        first, self._count = self._count, self._count + sum(map(len, hashes))
        self._hashes, self._slots = grown(self._hashes, self._count), grown(self._slots, self._count)
        self._hashes[first : self._count] = [hash for own in hashes for hash in own]
        self._slots[first : self._count] = np.repeat(slots, [len(own) for own in hashes])

    def purge(self, live: np.ndarray) -> None:
        """Reclaim the space of the slots that are not `live`."""
        kept = np.flatnonzero(live[self._slots[: self._count]])
        self._hashes, self._slots, self._count = self._hashes[kept], self._slots[kept], len(kept)
        self._parts.clear()

    def selected(self, clauses: Clauses, slots: int) -> np.ndarray:
        """Whether each of so many slots, live or not, is in the part."""
        with self._lock:
            return self._part(clauses, slots).selected

    def vectors(self, clauses: Clauses, live: np.ndarray, fetch: Fetch) -> VectorIndex | None:
        """The part's own index, unless it is too large for one."""
        with self._lock:
            part = self._part(clauses, len(live))
            if np.count_nonzero(part.selected) > EXACT_TRACKS:
                return None
            if len(new := part.fetched + np.flatnonzero((part.selected & live)[part.fetched :])):
                part.vectors.add(*fetch(new))
            part.fetched = len(live)
            return part.vectors

    def _part(self, clauses: Clauses, slots: int) -> _Part:
        part = self._parts.get(clauses) or self._parts.setdefault(clauses, _Part())
        if (known := len(part.selected)) < slots:
            new = slice(self._slots[: self._count].searchsorted(np.int32(known)), self._count)
            met = np.zeros((len(clauses), slots - known), bool)
            for row, clause in zip(met, clauses, strict=True):
                row[self._slots[new][np.isin(self._hashes[new], clause)] - known] = True
            part.selected = np.append(part.selected, met.all(axis=0))
        return part

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"hashes": self._hashes[: self._count], "slots": self._slots[: self._count]}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Parts":
        parts = cls()
        parts._hashes, parts._slots, parts._count = arrays["hashes"], arrays["slots"], len(arrays["slots"])
        return parts
