"""Encodes vectors for the inverted index. FAISS's own encoder is slow where a code is of one dimension."""

from typing import Any

import faiss
import numpy as np

from samesong._util.parallel import one_blas_thread, share

_CHUNK = 1024  # vectors; keeps the work in cache


def encode(index: Any, vectors: np.ndarray) -> np.ndarray:
    """As `index.sa_encode`: the number of a vector's list in two bytes, then 4 bits for each dimension."""
    centres = index.quantizer.reconstruct_n(0, index.nlist)
    levels = faiss.vector_to_array(index.pq.centroids).reshape(index.d, 16)
    order, ascending = np.argsort(levels, axis=1).astype(np.uint8), np.sort(levels, axis=1)
    bounds = np.ascontiguousarray((ascending[:, 1:] + ascending[:, :-1]).T / 2)
    codes = np.empty((len(vectors), 2 + index.d // 2), np.uint8)

    def work(rows: slice) -> None:
        part = vectors[rows]
        codes[rows, :2] = (part @ centres.T).argmax(axis=1).astype("<u2")[:, None].view(np.uint8)
        ranks = np.zeros(part.shape, np.uint8)
        for bound in bounds:
            ranks += (part > bound).view(np.uint8)
        nearest = order.take(ranks + 16 * np.arange(index.d))
        codes[rows, 2:] = nearest[:, ::2] | nearest[:, 1::2] << 4

    with one_blas_thread:
        share(work, len(vectors), grain=_CHUNK)
    return codes
