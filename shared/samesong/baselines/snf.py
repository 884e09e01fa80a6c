"""Similarity network fusion (Wang et al., 2014).

    W[i, j] = exp(-d[i, j]^2 / (2 (e / 2)^2)),  e = (r[i] + r[j] + d[i, j]) / 3
    P       = W, with rows that sum to 1
    S       = the K largest of each row of W, summing to 1
    P[v]   <- S[v] (the mean of the other views' P) S[v]^T + I

r is the mean distance to the K nearest. S is sparse, so a round takes 2 K n^2 products for each view.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numba import njit

from samesong.alignment.simd import LANES, add, aligned, load, multiply, round_up, splat, store, transpose
from samesong.baselines.nearest import least, transposed
from samesong.parallel import share

NEIGHBOURS = 20

_STRIP = 4 * LANES  # columns that are spread at once


def affinity(distances: np.ndarray, neighbours: int = NEIGHBOURS) -> np.ndarray:
    """W of a square, symmetric matrix, in its place if it is float32. A point is not its own neighbour."""
    distances = np.ascontiguousarray(distances, np.float32)
    radii = least(distances, max(1, min(neighbours, len(distances) - 1)) + 1)[1:].mean(axis=0)
    return _weigh(distances, radii, radii)


def cross_affinity(distances: np.ndarray, neighbours: int) -> np.ndarray:
    """W between two sets of points, in place. Each point's neighbours are among the other set."""
    n, m = distances.shape
    rows = least(transposed(distances), min(neighbours, m)).mean(axis=0)
    return _weigh(distances, rows, least(distances, min(neighbours, n)).mean(axis=0))


def fuse(affinities: Sequence[np.ndarray], rounds: int, neighbours: int = NEIGHBOURS) -> np.ndarray:
    """The fused similarities of two or more symmetric views."""
    views = make_views(len(affinities), n := len(affinities[0]))
    for view, weights in zip(views, affinities, strict=True):
        view[:n, :n] = weights
    return fuse_views(views, n, rounds, neighbours)


def make_views(count: int, n: int) -> np.ndarray:
    """Room for `count` matrices of n x n, padded with zeros."""
    side = round_up(n, _STRIP)
    views: np.ndarray = aligned(count * side * side, np.float32).reshape(count, side, side)
    views[:, n:] = views[:, :n, n:] = 0
    return views


def fuse_views(views: np.ndarray, n: int, rounds: int, neighbours: int = NEIGHBOURS) -> np.ndarray:
    """`fuse`, on affinities that were written into `make_views`. It takes as much memory again."""
    graphs = [_graph(view, n, min(neighbours, n)) for view in views]
    halves, strips = make_views(len(views), n), views.shape[1] // _STRIP
    diagonal, everyone = np.arange(n), np.arange(len(views))

    def spread(view: int, sources: np.ndarray, chosen: np.ndarray, target: np.ndarray, part: slice) -> None:
        _spread(*graphs[view], sources, chosen, target[view], part.start, min(part.stop, strips))

    for _ in range(rounds):
        for view in range(len(views)):  # (S (S P)^T)^T is S P S^T
            share(partial(spread, view, views, everyone[everyone != view], halves), strips, grain=16)
        for view in range(len(views)):
            share(partial(spread, view, halves, everyone[view : view + 1], views), strips, grain=16)
        views[:, diagonal, diagonal] += 1
    fused: np.ndarray = views[0, :n, :n]
    for other in views[1:]:
        fused += other[:n, :n]
    fused /= len(views)
    return fused


def _weigh(distances: np.ndarray, row_radii: np.ndarray, column_radii: np.ndarray) -> np.ndarray:
    _exponents(distances, row_radii, column_radii)
    return np.asarray(np.exp(distances, out=distances))


@njit(nogil=True, cache=True, error_model="numpy")
def _exponents(distances: np.ndarray, row_radii: np.ndarray, column_radii: np.ndarray) -> None:
    for i in range(len(distances)):
        row, radius = distances[i], row_radii[i] + np.float32(1e-30)
        for j in range(len(row)):
            ratio = row[j] / (radius + column_radii[j] + row[j])
            row[j] = np.float32(-18) * ratio * ratio


@njit(nogil=True, cache=True, error_model="numpy")
def _graph(view: np.ndarray, n: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """S, as the columns and weights (n, k) of each row. Turns the view from W into P."""
    flat = view.reshape(-1)
    for at in range(len(flat)):
        flat[at] = -flat[at]
    limits = least(view[:n], k)[k - 1]
    columns, weights = np.zeros((n, k), np.int32), np.zeros((n, k), np.float32)
    near = np.empty(n + 1, np.int32)
    for i in range(n):
        row, limit, count, filled = view[i], limits[i], 0, 0
        for j in range(n):
            near[count] = j
            count += row[j] <= limit
        for tied in (False, True):
            for j in near[:count]:
                if filled < k and (row[j] == limit) == tied:
                    columns[i, filled], weights[i, filled] = j, row[j]
                    filled += 1
        _normalise(weights[i])
        _normalise(row)
    return columns, weights


@njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "arcp"})
def _normalise(values: np.ndarray) -> None:
    total = np.float32(0)
    for at in range(len(values)):
        total += values[at]
    for at in range(len(values)):
        values[at] /= total


@njit(nogil=True, cache=True)
def _spread(
    columns: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    chosen: np.ndarray,
    target: np.ndarray,
    first: int,
    last: int,
) -> None:
    """S times the mean of the chosen sources: its column strips `first` to `last`, as rows of `target`."""
    (n, k), side = columns.shape, target.shape[0]
    strip, block = aligned(n * _STRIP, np.float32), aligned(LANES * _STRIP, np.float32)
    spare = aligned(2 * LANES * LANES, np.float32)
    zero, scale = splat(np.float32(0)), splat(np.float32(1 / len(chosen)))
    for j in range(first * _STRIP, last * _STRIP, _STRIP):
        for i in range(n):  # gathered, so that it stays in cache
            for lane in range(0, _STRIP, LANES):
                total = zero
                for at in range(len(chosen)):
                    total = add(total, load(sources, (chosen[at] * side + i) * side + j + lane))
                store(strip, i * _STRIP + lane, multiply(total, scale))
        for top in range(0, n, LANES):
            for i in range(top, top + LANES):
                a = b = c = d = zero
                for rank in range(k if i < n else 0):
                    weight, at = splat(weights[i, rank]), columns[i, rank] * _STRIP
                    a = add(a, multiply(weight, load(strip, at)))
                    b = add(b, multiply(weight, load(strip, at + LANES)))
                    c = add(c, multiply(weight, load(strip, at + 2 * LANES)))
                    d = add(d, multiply(weight, load(strip, at + 3 * LANES)))
                at = (i - top) * _STRIP
                store(block, at, a)
                store(block, at + LANES, b)
                store(block, at + 2 * LANES, c)
                store(block, at + 3 * LANES, d)
            for lane in range(0, _STRIP, LANES):
                transpose(LANES, block, lane, _STRIP, target, (j + lane) * side + top, side, spare)
