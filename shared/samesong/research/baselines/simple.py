"""SiMPle (Silva et al., 2016): the median of a similarity matrix profile.

d[i, j]  = the squared distance between LENGTH unit frames of the query from i, and of the reference from j
distance = the median over i of the least d[i, j]
"""

from collections.abc import Sequence

import numpy as np
from numba import njit

from samesong.alignment.simd import (
    LANES,
    add,
    aligned,
    larger,
    largest,
    load,
    multiply,
    round_up,
    splat,
    store,
    subtract,
)
from samesong.features.spans import even_edges, span_means
from samesong.features.vectors import unit
from samesong.research.baselines.oti import transposition
from samesong.research.baselines.pairwise import HOP, NEARLY_ZERO, Inputs, Pairwise, Reduced, check_count

STEP = 100 * HOP  # a frame is the mean over two steps
LENGTH = 10

_ROWS = 4  # of products, made at once
_RING = 16  # rows of products that are held: at least LENGTH + _ROWS
_MARGIN = 16  # columns of zeros before a row: at least LENGTH


class Simple(Pairwise):
    """Frames are smoothed by (1, 2, 1), and silent ones are cut out."""

    measures, backward, tile, journal = 2, 1, 256, "simple"

    def reduce(self, inputs: Inputs) -> Reduced:
        assert inputs.chroma
        values, rate = inputs.chroma
        steps = span_means(values, even_edges(len(values), rate, STEP))
        frames = np.pad(steps[1:] + steps[:-1], ((1, 1), (0, 0)))
        heard = np.abs(frames[1:-1]).max(axis=1) > 1e-6 * np.abs(frames).max()
        check_count(int(heard.sum()), LENGTH, None, f"frames of {STEP:.2f} s that hold sound")
        return (unit((frames[:-2] + 2 * frames[1:-1] + frames[2:])[heard] / np.abs(frames).max()),)

    def measure(self, rows: Sequence[Reduced], columns: Sequence[Reduced], wanted: np.ndarray) -> np.ndarray:
        found = np.zeros((2, *wanted.shape), np.float32)
        _measure(*_joined(rows), *_joined(columns), wanted.copy(), found)
        return found


def _joined(tracks: Sequence[Reduced]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the frames, where each track's start, and each track's (1, 12) sum."""
    frames = [one for (one,) in tracks]
    sums = np.array([one.sum(axis=0, keepdims=True) for one in frames])
    return (
        np.concatenate([*frames, np.zeros((_ROWS, 12), np.float32)]),
        np.cumsum([0, *map(len, frames)]),
        sums,
    )


@njit(nogil=True, cache=True)
def _measure(
    rows: np.ndarray,
    row_starts: np.ndarray,
    row_sums: np.ndarray,
    columns: np.ndarray,
    column_starts: np.ndarray,
    column_sums: np.ndarray,
    wanted: np.ndarray,
    found: np.ndarray,
) -> None:
    for j in range(wanted.shape[1]):
        m = column_starts[j + 1] - column_starts[j]
        width = round_up(m, LANES)
        table = aligned(25 * width, np.float32).reshape(25, width)  # two octaves, so that any key is a slice
        table[:] = 0
        for frame in range(m):
            for pitch in range(24):
                table[pitch, frame] = columns[column_starts[j] + frame, pitch % 12]
        table[24, : LENGTH - 1] = table[24, m:] = -np.inf  # no subsequence ends there
        for i in range(wanted.shape[0]):
            n = row_starts[i + 1] - row_starts[i]
            if wanted[i, j]:
                first = 12 - transposition(row_sums[i], column_sums[j])
                ours, theirs = _profiles(rows[row_starts[i] :], n, table[first:], table[24])
                found[0, i, j], found[1, i, j] = _score(ours[LENGTH - 1 :]), _score(theirs[LENGTH - 1 : m])


@njit(nogil=True, cache=True)
def _profiles(
    frames: np.ndarray, n: int, table: np.ndarray, barred: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best sum of LENGTH products that ends in each row, and in each column, by a running sum."""
    width = table.shape[1]
    stride = width + _MARGIN
    room = aligned((_RING + 3) * stride, np.float32)
    room[:] = 0
    products, sums, columns = room, room[_RING * stride :], room[(_RING + 2) * stride :]
    columns[:] = -np.inf
    rows, zero, worst = np.empty(n, np.float32), splat(np.float32(0)), splat(np.float32(-np.inf))
    for top in range(0, n, _ROWS):
        for j in range(0, width, LANES):
            a = b = c = d = zero
            for pitch in range(12):
                theirs = load(table, pitch * width + j)
                a = add(a, multiply(splat(frames[top, pitch]), theirs))
                b = add(b, multiply(splat(frames[top + 1, pitch]), theirs))
                c = add(c, multiply(splat(frames[top + 2, pitch]), theirs))
                d = add(d, multiply(splat(frames[top + 3, pitch]), theirs))
            at = top % _RING * stride + _MARGIN + j
            store(products, at, a)
            store(products, at + stride, b)
            store(products, at + 2 * stride, c)
            store(products, at + 3 * stride, d)
        for i in range(top, min(top + _ROWS, n)):
            new, gone = i % _RING * stride + _MARGIN, (i - LENGTH) % _RING * stride + _MARGIN - LENGTH
            here, before = (i & 1) * stride + _MARGIN, (~i & 1) * stride + _MARGIN - 1
            best, late = worst, zero if i >= LENGTH - 1 else worst
            for j in range(0, width, LANES):
                total = add(
                    load(sums, before + j), subtract(load(products, new + j), load(products, gone + j))
                )
                store(sums, here + j, total)
                store(columns, j, larger(load(columns, j), add(total, late)))
                best = larger(best, add(total, load(barred, j)))
            rows[i] = largest(best)
    return rows, columns


@njit(nogil=True, cache=True)
def _score(sums: np.ndarray) -> float:
    return 1 / (max(2 * LENGTH - 2 * np.median(sums), 0) + NEARLY_ZERO)


simple = Simple()
