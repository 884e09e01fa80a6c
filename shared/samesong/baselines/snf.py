"""Similarity network fusion (Wang et al., 2014).

    W[i, j] = exp(-d[i, j]^2 / (2 (e / 2)^2)),  e = (r[i] + r[j] + d[i, j]) / 3
    P       = W, with rows that sum to 1
    S       = the K largest of each row of W, summing to 1
    P[v]   <- S[v] (the mean of the other views' P) S[v]^T + I

r is the mean distance to the K nearest. S is sparse, so a round takes 2 K n^2 products for each view.
"""

from collections.abc import Sequence

import numpy as np

NEIGHBOURS = 20


def affinity(distances: np.ndarray, neighbours: int = NEIGHBOURS) -> np.ndarray:
    """W of a square, symmetric matrix. A point is not its own neighbour."""
    k = max(1, min(neighbours, len(distances) - 1))
    r = np.sort(distances, axis=1)[:, 1 : k + 1].mean(axis=1)
    e = (r[:, None] + r + distances) / 3
    return np.asarray(np.exp(-2 * (distances / np.maximum(e, 1e-12)) ** 2), np.float32)


def fuse(affinities: Sequence[np.ndarray], rounds: int, neighbours: int = NEIGHBOURS) -> np.ndarray:
    """The fused similarities of two or more views."""
    dense = [w / w.sum(axis=1, keepdims=True) for w in affinities]
    near = [w * (np.argsort(np.argsort(-w, axis=1), axis=1) < neighbours) for w in affinities]
    near = [s / s.sum(axis=1, keepdims=True) for s in near]
    for _ in range(rounds):
        total = sum(dense)
        dense = [
            s @ ((total - p) / (len(dense) - 1)) @ s.T + np.eye(len(p))
            for s, p in zip(near, dense, strict=True)
        ]
    return np.asarray(np.mean(dense, axis=0), np.float32)
