"""Trains the inverted index, and encodes for it. FAISS is slow at that where a code is of one dimension."""

from typing import Any

import faiss
import numpy as np

from samesong._util.parallel import one_blas_thread, share

_CHUNK = 1024  # vectors; keeps the work in cache
_ROUNDS, _POINTS = 5, 24  # of k-means, and what it is given for each centre
_LEVEL_ROUNDS, _LEVEL_VECTORS = 10, 4096


def centroids(sample: np.ndarray, count: int) -> np.ndarray:
    points = sample[np.random.default_rng(0).permutation(len(sample))[: _POINTS * count]]
    means = faiss.Kmeans(sample.shape[1], count, niter=_ROUNDS, spherical=True, min_points_per_centroid=1)
    means.train(points)
    return np.asarray(means.centroids)


def levels(sample: np.ndarray) -> np.ndarray:
    """(dimensions, 16): the values that a code can stand for, by Lloyd's algorithm."""
    found = []
    for values in np.sort(sample[:: 1 + len(sample) // _LEVEL_VECTORS].T.astype(float)):
        sums, tail = np.append(0, values.cumsum()), len(values) // 200
        own = np.linspace(values[tail], values[-1 - tail], 16)
        for _ in range(_LEVEL_ROUNDS):
            edges = np.r_[0, values.searchsorted((own[1:] + own[:-1]) / 2), len(values)]
            own = np.divide(np.diff(sums[edges]), np.diff(edges), out=own, where=np.diff(edges) > 0)
        found.append(own)
    return np.array(found, np.float32)


def encode(index: Any, vectors: np.ndarray) -> np.ndarray:
    """As `index.sa_encode`: the number of a vector's list in two bytes, then 4 bits for each dimension."""
    centres = index.quantizer.reconstruct_n(0, index.nlist)
    held = faiss.vector_to_array(index.pq.centroids).reshape(index.d, 16)
    order, ascending = np.argsort(held, axis=1).astype(np.uint8), np.sort(held, axis=1)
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
