"""The FAISS index of segment embeddings: exact while small, inverted and quantised once large."""

from collections.abc import Mapping
from typing import Any

import faiss
import numpy as np

from samesong._util.parallel import one_blas_thread, share, threads_to_use
from samesong.features.segments import DIMENSIONS
from samesong.index.codes import encode

EXACT_LIMIT = 40_000  # vectors: about 3,000 tracks
_LISTS = 1024
_SCANNED = 8000  # vectors that a query vector is compared with, for the root of the hits that it wants
_FEWEST_PROBES = 24


class VectorIndex:
    """Vectors, each labelled with the slot of its track. Searches may run together, but not with changes.

    The quantiser is trained once, on the vectors that are there when the limit is passed.
    """

    def __init__(self, *, always_exact: bool = False) -> None:
        self._always_exact = always_exact
        self._index: Any = faiss.IndexIDMap(faiss.IndexFlatIP(DIMENSIONS))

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
        if self.building:
            self._index.add_sa_codes(encode(self._index, vectors), slots)
        else:
            self._index.add_with_ids(vectors, slots)
        if self.exact and self._index.ntotal > EXACT_LIMIT and not self._always_exact:
            vectors = self._index.index.reconstruct_n()
            inverted = faiss.index_factory(
                DIMENSIONS, f"IVF{_LISTS},PQ{DIMENSIONS}x4np", faiss.METRIC_INNER_PRODUCT
            )
            inverted.by_residual = False
            inverted.cp.min_points_per_centroid = 1
            inverted.cp.niter = 8
            inverted.pq.cp.niter = 8
            inverted.train(vectors)
            # Named, since older FAISS keeps only a pointer to it, and a temporary would be freed.
            held = faiss.vector_to_array(self._index.id_map)
            inverted.add_sa_codes(encode(inverted, vectors), held)
            self._index = inverted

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
        self, queries: np.ndarray, k: int, live: np.ndarray, fraction: float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The similarities and slots, each (queries, k), of the nearest live vectors, in no order.

        Slot -1 fills gaps. Where only a `fraction` of them are live, it looks as far as an index of those
        alone would.
        """
        if self.exact:
            return self._search_all(queries, k, live)
        selector, scanned = faiss.IDSelectorBitmap(live), _SCANNED * max(k, 20) ** 0.5
        probes = int(
            np.clip(_LISTS * scanned / max(fraction * self._index.ntotal, 1), _FEWEST_PROBES, _LISTS // 4)
        )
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
