"""The cross-recurrence of two chromagrams (Serrà, Serra and Andrzejak, 2009).

d[i, j] = the Euclidean distance between STACK frames of each song, from i and from j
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
    multiply,
    round_up,
    splat,
    store,
    to_codes,
)
from samesong.research.baselines.oti import transposition
from samesong.research.baselines.recurrence import MASKED, make_room, mutual_neighbours

STACK = 9
KAPPA = 0.095


@njit(nogil=True, cache=True)
def chroma_recurrence(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """R of two (frames, 12) float32 arrays, with `b` moved to the key of `a`. Silence matches nothing."""
    shift, loudest = transposition(a, b), max(_loudest(a), _loudest(b))
    scale = np.sqrt(60000 / (4 * STACK * loudest)) if loudest else 0.0  # no squared distance reaches 65,536
    ours, theirs = _by_pitch(a, np.int64(0), scale), _by_pitch(b, shift, scale)
    our_mask, their_mask = _silence(ours, len(a)), _silence(theirs, len(b))
    codes, matches = make_room(len(our_mask), len(their_mask))
    _distances(ours, theirs, our_mask, their_mask, codes)
    mutual_neighbours(codes, our_mask, their_mask, KAPPA, matches)
    return matches


@njit(nogil=True, cache=True, fastmath=True)
def _loudest(chroma: np.ndarray) -> float:
    loudest = 0.0
    for frame in range(len(chroma)):
        energy = 0.0
        for pitch in range(12):
            energy += np.float64(chroma[frame, pitch]) ** 2
        loudest = max(loudest, energy)
    return loudest


@njit(nogil=True, cache=True)
def _by_pitch(chroma: np.ndarray, shift: int, scale: float) -> np.ndarray:
    """(13, padded frames): the 12 pitches, then each frame's energy."""
    width = round_up(max(len(chroma) - STACK + 1, 1), SHORTS) + SHORTS
    table = aligned(13 * width, np.float32).reshape(13, width)
    table[:] = 0
    for pitch in range(12):
        for frame in range(len(chroma)):
            value = np.float32(chroma[frame, pitch] * scale)
            table[(pitch + shift) % 12, frame] = value
            table[12, frame] += value * value
    return table


@njit(nogil=True, cache=True)
def _silence(table: np.ndarray, frames: int) -> np.ndarray:
    """MASKED for the stacks that are mostly silent and for the padding, and 0 for the rest."""
    mask = np.full(table.shape[1] - SHORTS, MASKED, np.int16)
    for start in range(frames - STACK + 1):
        heard = 0
        for frame in range(start, start + STACK):
            heard += table[12, frame] > 0
        mask[start] = 0 if 2 * heard > STACK else MASKED
    return mask


@njit(nogil=True, cache=True)
def _distances(
    rows: np.ndarray, columns: np.ndarray, row_mask: np.ndarray, column_mask: np.ndarray, codes: np.ndarray
) -> None:
    """Fill `codes` with the squared distances.

    The sum of 9 along a diagonal is the sum of 3 sums of 3. Rows are finished four at a time, as soon as
    those below them are known, so that only a few are ever held.
    """
    n, stride, strips = len(row_mask), columns.shape[1], len(column_mask) // SHORTS
    singles, triples = aligned(8 * stride + LANES, np.float32), aligned(8 * stride + LANES, np.float32)
    singles[:] = 0
    one, block = splat(np.float32(1)), np.empty((13, 4), np.float32)
    for first in range(0, n + STACK - 1, 4):
        for pitch in range(13):
            for row in range(4):
                block[pitch, row] = rows[pitch, first + row] * np.float32(-2 if pitch < 12 else 1)
        _frame_distances(block, columns, singles[(first & 7) * stride :])
        for i in range(max(first - 2, 0), first + 2):
            starts = (i & 7) * stride, (i + 1 & 7) * stride + 1, (i + 2 & 7) * stride + 2
            for j in range(0, strips * SHORTS + 1, LANES):
                store(triples, (i & 7) * stride + j, _sum_of_three(singles, starts, j))
            if i < 6:
                continue
            starts = (i - 6 & 7) * stride, (i - 3 & 7) * stride + 3, (i & 7) * stride + 6
            silent = splat(row_mask[i - 6])
            for strip in range(strips):
                j = strip * SHORTS
                low = larger(add(_sum_of_three(triples, starts, j), one), one)
                high = larger(add(_sum_of_three(triples, starts, j + LANES), one), one)
                code = larger(to_codes(low, high), larger(load(column_mask, j), silent))
                store(codes, (strip * n + i - 6) * SHORTS, code)


@njit(nogil=True, cache=True)
def _frame_distances(block: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Four rows of squared distances. `block` holds their pitches times -2, and then their energies."""
    stride = columns.shape[1]
    for j in range(0, stride, SHORTS):
        low, high = load(columns, 12 * stride + j), load(columns, 12 * stride + j + LANES)
        a, b, c, d = splat(block[12, 0]), splat(block[12, 1]), splat(block[12, 2]), splat(block[12, 3])
        a0, b0, c0, d0 = add(a, low), add(b, low), add(c, low), add(d, low)
        a1, b1, c1, d1 = add(a, high), add(b, high), add(c, high), add(d, high)
        for at in range(12):
            low, high = load(columns, at * stride + j), load(columns, at * stride + j + LANES)
            a, b, c, d = splat(block[at, 0]), splat(block[at, 1]), splat(block[at, 2]), splat(block[at, 3])
            a0, a1 = add(a0, multiply(a, low)), add(a1, multiply(a, high))
            b0, b1 = add(b0, multiply(b, low)), add(b1, multiply(b, high))
            c0, c1 = add(c0, multiply(c, low)), add(c1, multiply(c, high))
            d0, d1 = add(d0, multiply(d, low)), add(d1, multiply(d, high))
        for row, left, right in ((0, a0, a1), (1, b0, b1), (2, c0, c1), (3, d0, d1)):
            store(out, row * stride + j, left)
            store(out, row * stride + j + LANES, right)


@njit(nogil=True, cache=True, inline="always")
def _sum_of_three(table: np.ndarray, starts: tuple[int, int, int], j: int) -> object:
    return add(add(load(table, starts[0] + j), load(table, starts[1] + j)), load(table, starts[2] + j))
