"""The FAISS index of segment embeddings: exact while small, inverted and quantised once large."""

from collections.abc import Mapping
from typing import Any

import faiss
import numpy as np

from samesong._util.parallel import one_blas_thread, share, threads_to_use
from samesong.features.segments import DIMENSIONS
from samesong.index.codes import centroids, encode, levels

EXACT_LIMIT = 40_000  # vectors: about 3,000 tracks
_FEWEST_LISTS, _MOST_LISTS = 512, 4096
_SCANNED = 8000  # vectors that a query vector is compared with, for the root of the hits that it wants
_FEWEST_PROBES = 24
_SPARE_HITS = 8  # beyond twice a shard's share, since a track's vectors all lie in one


def lists_for(vectors: int) -> int:
    """About their root, as a power of two."""
    return int(np.clip(2 ** round(np.log2(max(vectors, 1)) / 2), _FEWEST_LISTS, _MOST_LISTS))


class VectorIndex:
    """Vectors, each labelled with the slot of its track. Searches may run together, but not with changes.

    It is exact unless it is `trained`.
    """

    def __init__(self) -> None:
        self._index: Any = faiss.IndexIDMap(faiss.IndexFlatIP(DIMENSIONS))

    @classmethod
    def trained(cls, sample: np.ndarray, vectors: int) -> "VectorIndex":
        """An empty index for so many vectors, which are like those of the sample."""
        index, lists = cls(), min(lists_for(vectors), len(sample))
        inverted = faiss.index_factory(
            DIMENSIONS, f"IVF{lists},PQ{DIMENSIONS}x4np", faiss.METRIC_INNER_PRODUCT
        )
        inverted.by_residual = False
        inverted.quantizer.add(centroids(sample, lists))
        faiss.copy_array_to_vector(levels(sample).ravel(), inverted.pq.centroids)
        inverted.is_trained, index._index = True, inverted
        return index

    @property
    def outgrown(self) -> bool:
        """Whether one that is trained for its present size would be much quicker."""
        size = self._index.ntotal
        return bool(
            size > EXACT_LIMIT if self.exact else lists_for(size // 2) > max(self._index.nlist, _FEWEST_LISTS)
        )

    def __len__(self) -> int:
        return int(self._index.ntotal)

    @property
    def exact(self) -> bool:
        return isinstance(self._index, faiss.IndexIDMap)

    @property
    def building(self) -> bool:
        """From training until `finish_building`, the index is quick to add to and slow to search."""
        return isinstance(self._index, faiss.IndexIVFPQ)

    @property
    def nbytes(self) -> int:
        return int(faiss.serialize_index(self._index).nbytes)

    def add(self, slots: np.ndarray, vectors: np.ndarray) -> None:
        self.extend(*self.prepare(slots, vectors))

    def prepare(self, slots: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What `extend` takes. Searches may go on meanwhile."""
        return slots, encode(self._index, vectors) if self.building else vectors

    def extend(self, slots: np.ndarray, prepared: np.ndarray) -> None:
        if len(slots):
            (self._index.add_sa_codes if self.building else self._index.add_with_ids)(prepared, slots)

    def finish_building(self) -> None:
        """Lay the codes out for scanning fast."""
        plain = self._index
        self._index = faiss.IndexIVFPQFastScan(plain)
        # It borrows the old index's quantiser, so that one is kept, without its codes.
        empty = faiss.ArrayInvertedLists(plain.nlist, plain.code_size)
        plain.replace_invlists(empty, False)
        self._index.orig_invlists, self._index.referenced_objects = None, [plain, empty]

    def purge(self, live: np.ndarray) -> None:
        """Reclaim the space of the slots that are not in the bitmap `live`."""
        keep = faiss.IDSelectorBitmap(live)
        self._index.remove_ids(faiss.IDSelectorNot(keep))

    def search(
        self, queries: np.ndarray, k: int, live: np.ndarray, fraction: float = 1, shards: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The similarities and slots, each (queries, k), of the nearest live vectors, in no order.

        Slot -1 fills gaps. Where only a `fraction` of them are live, it looks as far as an index of those
        alone would. Each of several `shards` does its share of one index's work.
        """
        if self.exact:
            return self._search_all(queries, k, live)
        selector, lists = faiss.IDSelectorBitmap(live), self._index.nlist
        part = _SCANNED * max(k, 20) ** 0.5 / max(fraction * shards * len(self), 1)
        probes = int(np.clip(lists * part, _FEWEST_PROBES, max(lists // 4, _FEWEST_PROBES)))
        k = min(k, 2 * k // shards + _SPARE_HITS)
        similarities, slots = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)

        def work(part: slice) -> None:
            # FAISS alters the parameters while it searches, so threads must not share them.
            parameters = faiss.SearchParametersIVF(nprobe=probes)
            parameters.sel = selector
            threads = faiss.omp_get_max_threads()
            faiss.omp_set_num_threads(1)  # OpenMP's idle threads would spin on the cores that alignment needs
            self._index.search(queries[part], k, params=parameters, D=similarities[part], I=slots[part])
            faiss.omp_set_num_threads(threads)

        share(work, len(queries), grain=max(24, -(-len(queries) // threads_to_use())))
        return similarities, slots

    def _search_all(self, queries: np.ndarray, k: int, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With a selector, FAISS would compare one pair at a time."""
        flat, slots = faiss.downcast_index(self._index.index), faiss.vector_to_array(self._index.id_map)
        similarities, found = np.full((len(queries), k), -np.inf, np.float32), np.full((len(queries), k), -1)
        rows = np.flatnonzero(live[slots >> 3] >> (slots & 7) & 1)
        if not (count := min(k, len(rows))):
            return similarities, found
        vectors = faiss.rev_swig_ptr(flat.get_xb(), flat.ntotal * DIMENSIONS).reshape(-1, DIMENSIONS)

        def work(part: slice) -> None:
            scores = queries[part] @ vectors.T
            scores = scores if len(rows) == len(slots) else scores[:, rows]
            best = np.argpartition(scores, -count)[:, -count:]
            similarities[part, :count], found[part, :count] = (
                np.take_along_axis(scores, best, 1),
                slots[rows[best]],
            )

        with one_blas_thread:
            share(work, len(queries), grain=32)
        return similarities, found

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"faiss": faiss.serialize_index(self._index)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "VectorIndex":
        index = cls()
        index._index = faiss.deserialize_index(arrays["faiss"])
        return index
