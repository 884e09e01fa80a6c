"""Cross-recurrence: which cells of a distance matrix count as matches.

    R[i, j] = whether d[i, j] is within the kappa quantile of both its row and its column

Distances are ranked as 16-bit codes, so two within 0.03% of each other can tie. R is int16, with MATCH or
0 in each cell. It lies below TOP rows and right of SHORTS columns of zeros, and is padded to whole vectors.
"""

import numpy as np
from numba import njit

from samesong.alignment.simd import (
    LANES,
    SHORTS,
    add,
    aligned,
    larger,
    load,
    round_up,
    smaller,
    splat,
    store,
    subtract,
    to_codes,
    transpose,
    when_at_most,
)

MATCH = 2
TOP = 3
MASKED = 32767  # the code of a cell that cannot match


@njit(nogil=True, cache=True, error_model="numpy", fastmath={"nnan", "nsz"})
def recurrence(closeness: np.ndarray, kappa: float) -> np.ndarray:
    """R of a float32 matrix whose values are positive, and higher where the distance is lower."""
    n, m = closeness.shape
    row_mask, column_mask = _padding(n), _padding(m)
    codes, matches = make_room(len(row_mask), len(column_mask))
    highest = np.zeros(m, np.float32)
    for i in range(n):
        for j in range(m):
            highest[j] = max(highest[j], closeness[i, j])
    top, ratios = highest.max(), np.ones(len(column_mask), np.float32)
    for i in range(len(row_mask)):
        for j in range(m if i < n else 0):
            ratios[j] = min(top / max(closeness[i, j], np.float32(1e-30)), np.float32(65000))
        for strip in range(len(codes)):
            j = strip * SHORTS
            code = to_codes(load(ratios, j), load(ratios, j + LANES))
            masked = larger(load(column_mask, j), splat(row_mask[i]))
            store(codes, (strip * len(row_mask) + i) * SHORTS, larger(code, masked))
    mutual_neighbours(codes, row_mask, column_mask, kappa, matches)
    return matches


def unpadded(matches: np.ndarray, n: int, m: int) -> np.ndarray:
    """R as (n, m) bool."""
    return np.asarray(matches[TOP : TOP + n, SHORTS : SHORTS + m] > 0)


@njit(nogil=True, cache=True)
def make_room(n: int, m: int) -> tuple[np.ndarray, np.ndarray]:
    """Codes (strips, n, SHORTS), in strips of one vector's width, and R: both in one allocation."""
    room = aligned(n * m + (n + TOP) * (m + SHORTS), np.int16)
    return room[: n * m].reshape(m // SHORTS, n, SHORTS), room[n * m :].reshape(n + TOP, m + SHORTS)


@njit(nogil=True, cache=True)
def mutual_neighbours(
    codes: np.ndarray, row_mask: np.ndarray, column_mask: np.ndarray, kappa: float, matches: np.ndarray
) -> None:
    """Fill `matches` with R. The masks are MASKED for the rows and columns that do not count, and else 0."""
    strips, n, _ = codes.shape
    row_limits, column_limits = aligned(n, np.int16), aligned(strips * SHORTS, np.int16)
    turned = aligned(strips * SHORTS * SHORTS, np.int16).reshape(-1, SHORTS)
    spare = aligned(2 * SHORTS * SHORTS, np.int16)
    for strip in range(strips):
        _quantiles(codes[strip], row_mask, kappa, column_limits[strip * SHORTS :])
    stride, zero, match = matches.shape[1], splat(np.int16(0)), splat(np.int16(MATCH))
    matches[:TOP] = 0
    for first in range(0, n, SHORTS):  # quantiles vectorise only down columns
        for strip in range(strips):
            start = (strip * n + first) * SHORTS
            transpose(SHORTS, codes, start, SHORTS, turned, strip * SHORTS * SHORTS, SHORTS, spare)
        _quantiles(turned, column_mask, kappa, row_limits[first:])
        for i in range(first, first + SHORTS):
            store(matches, (TOP + i) * stride, zero)
            for strip in range(strips):
                limit = smaller(splat(row_limits[i]), load(column_limits, strip * SHORTS))
                near = when_at_most(load(codes, (strip * n + i) * SHORTS), limit, match, zero)
                store(matches, (TOP + i) * stride + (strip + 1) * SHORTS, near)


@njit(nogil=True, cache=True)
def _padding(length: int) -> np.ndarray:
    mask = np.full(round_up(length, SHORTS), MASKED, np.int16)
    mask[:length] = 0
    return mask


@njit(nogil=True, cache=True)
def _quantiles(strip: np.ndarray, row_mask: np.ndarray, kappa: float, limits: np.ndarray) -> None:
    """Each column's kappa quantile among the rows that are not masked, found one bit at a time."""
    heard = 0
    for i in range(len(row_mask)):
        heard += row_mask[i] == 0
    # Those above it are counted, since AVX2 compares integers only by "greater".
    most = splat(np.int16(len(row_mask) - int(kappa * max(heard - 1, 0)) - 1))
    zero, one, limit = splat(np.int16(0)), splat(np.int16(1)), splat(np.int16(MASKED))
    for bit in range(14, -1, -1):
        lower = subtract(limit, splat(np.int16(1 << bit)))
        a = b = c = d = zero  # four counts, so that none waits for the last
        for at in range(0, strip.size, 4 * SHORTS):
            a = when_at_most(load(strip, at), lower, a, add(a, one))
            b = when_at_most(load(strip, at + SHORTS), lower, b, add(b, one))
            c = when_at_most(load(strip, at + 2 * SHORTS), lower, c, add(c, one))
            d = when_at_most(load(strip, at + 3 * SHORTS), lower, d, add(d, one))
        limit = when_at_most(add(add(a, b), add(c, d)), most, lower, limit)
    store(limits, 0, smaller(limit, splat(np.int16(MASKED - 1))))
