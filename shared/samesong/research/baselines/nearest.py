"""The few smallest values of each column of a matrix, a vector of columns at a time."""

import numpy as np
from numba import njit

from samesong.alignment.simd import LANES, aligned, larger, load, smaller, splat, store


@njit(nogil=True, cache=True)
def least(matrix: np.ndarray, k: int) -> np.ndarray:
    """(k, columns): each column's k smallest, ascending, of a contiguous float32 matrix. Infinity pads."""
    n, m = matrix.shape
    if m < LANES:
        wide = np.zeros((n, LANES), np.float32)
        wide[:, :m] = matrix
        matrix = wide
    stride = matrix.shape[1]
    found = np.empty((k, stride), np.float32)
    held = aligned(k * LANES, np.float32)
    for first in range(0, stride, LANES):
        j = min(first, stride - LANES)  # the last vector overlaps the one before
        held[:] = np.inf
        for i in range(0, n, 2):  # each of two values sinks through those held, to its place
            a = load(matrix, i * stride + j)
            b = load(matrix, (i + 1) * stride + j) if i + 1 < n else splat(np.float32(np.inf))
            for at in range(0, k * LANES, LANES):
                old = load(held, at)
                old, a = smaller(old, a), larger(old, a)
                old, b = smaller(old, b), larger(old, b)
                store(held, at, old)
        for rank in range(k):
            store(found, rank * stride + j, load(held, rank * LANES))
    return found[:, :m]
