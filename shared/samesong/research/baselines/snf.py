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

from samesong._util.parallel import share
from samesong.alignment.simd import (
    LANES,
    add,
    aligned,
    largest,
    load,
    multiply,
    round_up,
    splat,
    store,
    subtract,
    total,
    transpose,
    transposed,
)
from samesong.research.baselines.nearest import least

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
    count, side, _ = views.shape
    # Held in strips of columns from here on, each of which stays in cache while it is spread.
    state = aligned(views.size, np.float32).reshape(count, side // _STRIP, side, _STRIP)
    graphs = [_graph(view, n, min(neighbours, n), strips) for view, strips in zip(views, state, strict=True)]
    halves, diagonal, everyone = views.reshape(state.shape), np.arange(n), np.arange(count)

    def spread(view: int, sources: np.ndarray, chosen: np.ndarray, target: np.ndarray, part: slice) -> None:
        _spread(*graphs[view], sources, chosen, target[view], part.start, min(part.stop, side // _STRIP))

    for _ in range(rounds):
        for view in range(count):  # (S (S P)^T)^T is S P S^T
            share(partial(spread, view, state, everyone[everyone != view], halves), side // _STRIP, grain=16)
        for view in range(count):
            share(partial(spread, view, halves, everyone[view : view + 1], state), side // _STRIP, grain=16)
        state[:, diagonal // _STRIP, diagonal, diagonal % _STRIP] += 1
    _mean_of_strips(state, views[0])
    return views[0, :n, :n]


@njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"})
def _weigh(distances: np.ndarray, row_radii: np.ndarray, column_radii: np.ndarray) -> np.ndarray:
    """The exponent is from -18 to 0. A 32nd of it is small enough for a short series, which vectorises."""
    for i in range(len(distances)):
        row, radius = distances[i], row_radii[i] + np.float32(1e-30)
        for j in range(len(row)):
            ratio = row[j] / (radius + column_radii[j] + row[j])
            x, weight = np.float32(-18 / 32) * ratio * ratio, np.float32(1)
            for term in range(8, 0, -1):
                weight = np.float32(1) + weight * (x * np.float32(1 / term))
            for _ in range(5):
                weight *= weight
            row[j] = weight
    return distances


@njit(nogil=True, cache=True, error_model="numpy")
def _graph(view: np.ndarray, n: int, k: int, strips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S, as the columns and weights (n, k) of each row. Writes P in `strips`, and spoils W in `view`."""
    side, flat = len(view), view.reshape(-1)
    for at in range(len(flat)):
        flat[at] = -flat[at]
    limits = least(view[:n], k)[k - 1]
    columns, weights = np.zeros((n, k), np.int32), np.zeros((n, k), np.float32)
    near = np.empty(n + 1, np.int32)
    for i in range(n):
        row, limit, count, filled = view[i], limits[i], 0, 0
        sums = splat(np.float32(0))
        for first in range(0, n, LANES):
            values = load(row, first)
            sums = add(sums, values)
            if largest(subtract(splat(limit), values)) >= 0:
                for j in range(first, min(first + LANES, n)):
                    near[count] = j
                    count += row[j] <= limit
        for tied in (False, True):
            for j in near[:count]:
                if filled < k and (row[j] == limit) == tied:
                    columns[i, filled], weights[i, filled] = j, row[j]
                    filled += 1
        weights[i] /= weights[i].sum()
        scale = splat(np.float32(1) / total(sums))
        for j in range(0, side, LANES):
            store(strips, (j // _STRIP * side + i) * _STRIP + j % _STRIP, multiply(load(row, j), scale))
    return columns, weights


@njit(nogil=True, cache=True)
def _mean_of_strips(state: np.ndarray, matrix: np.ndarray) -> None:
    count, strips, side, _ = state.shape
    for strip in range(strips):
        for i in range(side):
            for lane in range(0, _STRIP, LANES):
                sums = splat(np.float32(0))
                for view in range(count):
                    sums = add(sums, load(state, ((view * strips + strip) * side + i) * _STRIP + lane))
                store(matrix, i * side + strip * _STRIP + lane, multiply(sums, splat(np.float32(1 / count))))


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
    """Strips `first` to `last` of S times the mean of the chosen sources, transposed into `target`."""
    (n, k), side = columns.shape, target.shape[1]
    mean, block = aligned(n * _STRIP, np.float32), aligned(LANES * _STRIP, np.float32)
    spare, zero = aligned(2 * LANES * LANES, np.float32), splat(np.float32(0))
    sources_of, shares = columns.reshape(-1), weights.reshape(-1)
    for number in range(first, last):
        strip = sources[chosen[0], number].reshape(-1)
        for other in chosen[1:]:
            more = sources[other, number]
            for at in range(0, n * _STRIP, LANES):
                store(mean, at, add(load(strip, at), load(more, at)))
            strip = mean
        scale = splat(np.float32(1 / len(chosen)))
        for top in range(0, side, LANES):
            for i in range(top, top + LANES):
                a = b = c = d = zero
                for edge in range(i * k, (i + 1) * k if i < n else 0):
                    weight, at = splat(shares[np.uint64(edge)]), sources_of[np.uint64(edge)] * _STRIP
                    a = add(a, multiply(weight, load(strip, at)))
                    b = add(b, multiply(weight, load(strip, at + LANES)))
                    c = add(c, multiply(weight, load(strip, at + 2 * LANES)))
                    d = add(d, multiply(weight, load(strip, at + 3 * LANES)))
                at = (i - top) * _STRIP
                store(block, at, multiply(a, scale))
                store(block, at + LANES, multiply(b, scale))
                store(block, at + 2 * LANES, multiply(c, scale))
                store(block, at + 3 * LANES, multiply(d, scale))
            for lane in range(0, _STRIP, LANES):
                at = (top // _STRIP * side + number * _STRIP + lane) * _STRIP + top % _STRIP
                transpose(LANES, block, lane, _STRIP, target, at, _STRIP, spare)
