"""The soft fused alignment: Qmax's three steps, on real-valued scores.

    C[i, j] = the sum of `stack` dot products of frames, along the diagonal from (i, j)
    Z[i, j] = the mean of C[i, j]'s z-scores in its row and in its column, less THRESHOLD
    D[i, j] = max(0, Z[i, j] + max(D[i-1, j-1], D[i-2, j-1] - gap, D[i-1, j-2] - gap))

The score is the largest D. Rows are the candidate's frames, and columns the query's.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from samesong.alignment.simd import (
    LANES,
    add,
    aligned,
    dot8,
    larger,
    largest,
    load,
    multiply,
    round_up,
    splat,
    store,
    subtract,
    to_float,
    total,
)
from samesong.features.tonal import FRAME_BYTES, VALUES

THRESHOLD = 1.15
GAIN = 9  # spreads the stored values over the 7 bits that `dot8` takes
ZERO = 64  # rows are unsigned
VARIANCE_FLOOR = 1e5  # so that a drone's rounding noise does not pass for structure

_WORDS = VALUES // 4
_REST = 4  # frames; a stack spans a shorter silence, which must then count towards the z-scores
BARRED = -1e9  # as a column's shift: no alignment passes through it
_FLAGS = {"contract", "arcp", "nsz"}

# Once glibc has freed a block this large, it keeps smaller ones. Else each alignment faults its pages in.
np.empty(30 << 20, np.uint8)


class Rows(NamedTuple):
    words: np.ndarray  # (count rounded up, 12) int32: four values a word, each plus ZERO
    length: int
    audible: int


class Columns(NamedTuple):
    words: np.ndarray  # (12, width) int32: four signed values a word
    offsets: np.ndarray  # (width,) int32: cancels the rows' ZERO
    length: int
    audible: int


class Cells(NamedTuple):
    """Z[i, j] = sums[i, j] * (row_scale[i] + column_scale[j]) + row_shift[i] + column_shift[j]."""

    sums: np.ndarray
    row_scale: np.ndarray
    row_shift: np.ndarray
    column_scale: np.ndarray
    column_shift: np.ndarray


@njit(nogil=True, cache=True, error_model="numpy")
def as_rows(frames: np.ndarray, step: float) -> Rows:
    """Resample packed tonal frames: each new frame is the mean over `step` old ones."""
    length = int(len(frames) / step)
    values = np.full((round_up(length, 4), VALUES), ZERO, np.uint8)
    mean = np.empty(VALUES, np.int32)
    audible, last_heard = 0, -_REST
    for row in range(length):
        start, end = row * step, (row + 1) * step
        mean[:] = (ZERO - 8 * GAIN) * 4096 + 2048  # in 4,096ths, rounding to nearest
        for old in range(int(start), min(int(np.ceil(end)), len(frames))):
            weight = np.int32((min(end, old + 1) - max(start, old)) * (GAIN * 4096 / step))
            for byte in range(FRAME_BYTES):
                mean[byte] += weight * (frames[old, byte] & 15)
                mean[byte + FRAME_BYTES] += weight * (frames[old, byte] >> 4)
        heard = np.uint8(0)
        for value in range(VALUES):
            level = np.uint8(mean[value] >> 12)
            values[row, value] = level
            heard = np.uint8(heard | (level ^ ZERO))
        last_heard = row if heard else last_heard
        audible += row - last_heard < _REST
    return Rows(values.view(np.int32), length, audible)


@njit(nogil=True, cache=True)
def as_columns(rows: Rows, semitones: int) -> Columns:
    """The same frames, transposed upwards, laid out as the other side of an alignment."""
    width = round_up(rows.length, 2 * LANES)
    words = aligned(_WORDS * width, np.int32)
    words[:] = 0
    offsets = np.zeros(width, np.int32)
    source, target = rows.words.view(np.uint8), words.view(np.int8)
    for value in range(VALUES):
        moved = value // 12 * 12 + (value + semitones) % 12
        at = moved // 4 * 4 * width + moved % 4
        for column in range(rows.length):
            level = np.int32(source[column, value]) - ZERO
            target[at + 4 * column] = level
            offsets[column] -= ZERO * level
    return Columns(words.reshape(_WORDS, width), offsets, rows.length, rows.audible)


@njit(nogil=True, cache=True, inline="always")
def _dot_products(rows: Rows, columns: Columns, row: int, out: np.ndarray, at: int) -> None:
    """Four rows of the cross-similarity, eight vectors at a time."""
    words, width = rows.words, len(columns.offsets)
    for j in range(0, width, 2 * LANES):
        a0 = b0 = c0 = d0 = load(columns.offsets, j)
        a1 = b1 = c1 = d1 = load(columns.offsets, j + LANES)
        for word in range(0, _WORDS, 2):
            here, after = word * width + j, (word + 1) * width + j
            left = load(columns.words, here), load(columns.words, after)
            right = load(columns.words, here + LANES), load(columns.words, after + LANES)
            a0, a1 = _add_products(a0, a1, words, row, word, left, right)
            b0, b1 = _add_products(b0, b1, words, row + 1, word, left, right)
            c0, c1 = _add_products(c0, c1, words, row + 2, word, left, right)
            d0, d1 = _add_products(d0, d1, words, row + 3, word, left, right)
        for offset, first, second in ((0, a0, a1), (1, b0, b1), (2, c0, c1), (3, d0, d1)):
            store(out, at + offset * width + j, to_float(first))
            store(out, at + offset * width + j + LANES, to_float(second))


@njit(nogil=True, cache=True)
def _add_products(low: Any, high: Any, words: np.ndarray, row: int, word: int, left: Any, right: Any) -> Any:
    """Two words of one row, against those of two vectors of columns."""
    first, second = splat(words[row, word]), splat(words[row, word + 1])
    return dot8(low, first, left[0], second, left[1]), dot8(high, first, right[0], second, right[1])


@njit(nogil=True, cache=True, inline="always")
def _standardise(scale: np.ndarray, shift: np.ndarray, count: int) -> None:
    """Turn sums of squares and sums into each side's half of Z."""
    share = np.float32(1 / max(count, 1))
    for at in range(len(scale)):
        mean = shift[at] * share
        variance = max(scale[at] * share - mean * mean, np.float32(0)) + np.float32(VARIANCE_FLOOR)
        scale[at] = np.float32(0.5) / np.sqrt(variance)
        shift[at] = -mean * scale[at] - np.float32(THRESHOLD / 2)


@njit(nogil=True, cache=True, fastmath=_FLAGS, error_model="numpy")
def score_cells(rows: Rows, columns: Columns, stack: int, room: np.ndarray) -> Cells:
    """Z, written into `room` (from `make_room`). `stack` is 2 or 4."""
    width = len(columns.offsets)
    n, m = max(rows.length - stack + 1, 0), max(columns.length - stack + 1, 0)
    per_row, per_column = np.empty((2, n), np.float32), aligned(3 * width, np.float32)
    per_column[:] = 0
    per_column[2 * width : 2 * width + m] = 1  # masks the padding
    zero, diagonal, ready = splat(np.float32(0)), width + 1, 0
    for i in range(n):
        while ready < i + stack:  # just ahead of use, while they are still in the nearest cache
            _dot_products(rows, columns, ready, room, ready * width)
            ready += 4
        sums = squares = zero
        for j in range(0, m, LANES):
            at = i * width + j
            cell = add(load(room, at), load(room, at + diagonal))
            if stack == 4:
                cell = add(cell, add(load(room, at + 2 * diagonal), load(room, at + 3 * diagonal)))
            cell = multiply(cell, load(per_column, 2 * width + j))
            store(room, at, cell)
            sums, squares = add(sums, cell), add(squares, multiply(cell, cell))
            store(per_column, j, add(load(per_column, j), multiply(cell, cell)))
            store(per_column, width + j, add(load(per_column, width + j), cell))
        per_row[0, i], per_row[1, i] = total(squares), total(sums)
    cells = Cells(
        room[: n * width].reshape(n, width),
        per_row[0],
        per_row[1],
        per_column[:m],
        per_column[width : width + m],
    )
    _standardise(cells.row_scale, cells.row_shift, min(columns.audible, m))
    _standardise(cells.column_scale, cells.column_shift, min(rows.audible, n))
    per_column[width + m : 2 * width] = BARRED
    return cells


@njit(nogil=True, cache=True)
def make_room(rows: int, columns: int) -> np.ndarray:
    """Memory for `score_cells`, up to this size. Zeroed, because it reads a little past its results."""
    room = aligned((rows + 5) * round_up(columns, 2 * LANES) + LANES, np.float32)
    room[:] = 0
    return room


@njit(nogil=True, cache=True, fastmath=_FLAGS, error_model="numpy")
def accumulate(cells: Cells, gap: float, depth: int) -> tuple[float, np.ndarray]:
    """The score, and the last `depth` (3 or more) rows of D: D[i, j] is at [(i + 2) % depth, j + LANES]."""
    n, width = cells.sums.shape
    stride = width + LANES
    table = aligned(depth * stride, np.float32)
    table[:] = 0
    best = zero = splat(np.float32(0))
    penalty = splat(np.float32(gap))
    older, old, new = LANES, stride + LANES, 2 * stride + LANES
    for i in range(n):
        scale, shift = splat(cells.row_scale[i]), splat(cells.row_shift[i])
        for j in range(0, len(cells.column_scale), LANES):
            cell = multiply(load(cells.sums, i * width + j), add(scale, load(cells.column_scale, j)))
            cell = add(cell, add(shift, load(cells.column_shift, j)))
            skip = subtract(larger(load(table, older + j - 1), load(table, old + j - 2)), penalty)
            value = larger(add(cell, larger(load(table, old + j - 1), skip)), zero)
            store(table, new + j, value)
            best = larger(best, value)
        older, old, new = old, new, new + stride if new + stride < len(table) else LANES
    return np.float64(largest(best)), table.reshape(depth, stride)


@njit(nogil=True, cache=True)
def best_path(cells: Cells, gap: float) -> tuple[float, np.ndarray]:
    """The score, and the (row, column) cells of the best alignment in order."""
    score, table = accumulate(cells, gap, len(cells.sums) + 3)
    path = np.empty((len(cells.sums), 2), np.int64)
    if score <= 0:
        return 0.0, path[:0]
    flat, at = table.ravel(), 0
    while flat[at] != score:
        at += 1
    i, j = divmod(at, table.shape[1])
    first = len(path)
    while table[i, j] > 0:
        first -= 1
        path[first, 0], path[first, 1] = i - 2, j - LANES
        straight, down, across = table[i - 1, j - 1], table[i - 2, j - 1] - gap, table[i - 1, j - 2] - gap
        if straight >= max(down, across):
            i, j = i - 1, j - 1
        else:
            i, j = (i - 2, j - 1) if down >= across else (i - 1, j - 2)
    return score, path[first:]
