"""Qmax (Serrà, Serra and Andrzejak, 2009).

    d[i, j] = the Euclidean distance between STACK frames of each song, from i and from j
    R[i, j] = whether d[i, j] is within the KAPPA quantile of both its row and its column
    Q[i, j] = max(0, max(Q[i-1, j-1], Q[i-2, j-1], Q[i-1, j-2]) + (1 if R[i, j] else -0.5))

Distances are ranked as 16-bit codes, so two within 0.03% of each other can tie.
"""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from samesong.alignment.simd import (
    LANES,
    add,
    aligned,
    interleave,
    larger,
    load,
    multiply,
    round_up,
    smaller,
    splat,
    store,
    subtract,
    to_codes,
    when_at_most,
)
from samesong.errors import InputError

STACK = 9
KAPPA = 0.095
MAX_FRAMES = 16_000  # twice the score must fit in 16 bits

_SHORTS = 2 * LANES
_SHUFFLES = _SHORTS.bit_length() - 1
_MASKED = 32767


def qmax(a: ArrayLike, b: ArrayLike) -> float:
    """The raw Qmax score of two chromagrams, after transposing `b` to the key of `a` (OTI).

    Each is (frames, 12), already pooled in time: about two frames a second is usual. Frames of zeros are
    silence, and match nothing. The score is about the length, in frames, of the longest shared passage.

    >>> chroma = np.random.default_rng(0).random((100, 12))
    >>> qmax(chroma, np.roll(chroma, 3, axis=1))
    92.0
    """
    first, second = _checked(a), _checked(b)
    return 0.0 if min(len(first), len(second)) < STACK else float(_qmax(first, second))


def _checked(chroma: ArrayLike) -> np.ndarray:
    frames = np.require(chroma, np.float32, ["C", "W"])
    if frames.ndim != 2 or frames.shape[1] != 12:
        raise InputError(f"chroma must have the shape (frames, 12), not {frames.shape}")
    if len(frames) > MAX_FRAMES:
        raise InputError(
            f"chroma of {len(frames):,} frames is past the limit of {MAX_FRAMES:,}: pool it in time"
        )
    if not np.isfinite(frames).all():
        raise InputError("chroma holds NaN or infinite values")
    return frames


@njit(nogil=True, cache=True)
def _qmax(a: np.ndarray, b: np.ndarray) -> float:
    shift, loudest = _transposition(a, b), max(_loudest(a), _loudest(b))
    if loudest == 0:
        return 0.0
    scale = np.sqrt(60000 / (4 * STACK * loudest))  # no squared distance reaches 65,536
    ours, theirs = _by_pitch(a, np.int64(0), scale), _by_pitch(b, shift, scale)
    our_mask, their_mask = _silence(ours, len(a)), _silence(theirs, len(b))
    codes = _distances(ours, theirs, our_mask, their_mask)
    row_limits, column_limits = aligned(len(our_mask), np.int16), aligned(len(their_mask), np.int16)
    turned = aligned(len(their_mask) * _SHORTS, np.int16).reshape(-1, _SHORTS)
    for strip in range(len(codes)):
        _quantiles(codes[strip], our_mask, column_limits[strip * _SHORTS :])
    for first in range(0, len(our_mask), _SHORTS):  # quantiles vectorise only down columns
        _turn_rows(codes, first, turned)
        _quantiles(turned, their_mask, row_limits[first:])
    return _longest_trace(codes, row_limits, column_limits) / 2


@njit(nogil=True, cache=True)
def _transposition(a: np.ndarray, b: np.ndarray) -> int:
    profiles = np.zeros((2, 12))
    for song, chroma in enumerate((a, b)):
        for frame in range(len(chroma)):
            for pitch in range(12):
                profiles[song, pitch] += chroma[frame, pitch]
    best, best_fit = 0, -np.inf
    for shift in range(12):
        fit = 0.0
        for pitch in range(12):
            fit += profiles[0, (pitch + shift) % 12] * profiles[1, pitch]
        if fit > best_fit:
            best, best_fit = shift, fit
    return best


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
    width = round_up(len(chroma) - STACK + 1, _SHORTS) + _SHORTS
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
    """_MASKED for the stacks that are mostly silent and for the padding, and 0 for the rest."""
    mask = np.full(table.shape[1] - _SHORTS, _MASKED, np.int16)
    for start in range(frames - STACK + 1):
        heard = 0
        for frame in range(start, start + STACK):
            heard += table[12, frame] > 0
        mask[start] = 0 if 2 * heard > STACK else _MASKED
    return mask


@njit(nogil=True, cache=True)
def _distances(
    rows: np.ndarray, columns: np.ndarray, row_mask: np.ndarray, column_mask: np.ndarray
) -> np.ndarray:
    """Codes (strips, n, _SHORTS): the matrix in strips of one vector's width.

    The sum of 9 along a diagonal is the sum of 3 sums of 3. Rows are finished two at a time, as soon as
    those below them are known, so that only a few are ever held.
    """
    n, stride, strips = len(row_mask), columns.shape[1], len(column_mask) // _SHORTS
    codes = aligned(n * len(column_mask), np.int16).reshape(strips, n, _SHORTS)
    singles, triples = aligned(4 * stride + LANES, np.float32), aligned(8 * stride + LANES, np.float32)
    singles[:] = 0
    one, minus_two = splat(np.float32(1)), splat(np.float32(-2))
    for pair in range(0, n + STACK - 1, 2):
        for j in range(0, strips * _SHORTS + 1, _SHORTS):
            a0 = a1 = b0 = b1 = splat(np.float32(0))
            for pitch in range(12):
                low, high = load(columns, pitch * stride + j), load(columns, pitch * stride + j + LANES)
                a, b = splat(rows[pitch, pair]), splat(rows[pitch, pair + 1])
                a0, a1 = add(a0, multiply(a, low)), add(a1, multiply(a, high))
                b0, b1 = add(b0, multiply(b, low)), add(b1, multiply(b, high))
            for i, at, product in (
                (pair, j, a0),
                (pair, j + LANES, a1),
                (pair + 1, j, b0),
                (pair + 1, j + LANES, b1),
            ):
                energy = add(splat(rows[12, i]), load(columns, 12 * stride + at))
                store(singles, (i & 3) * stride + at, add(energy, multiply(product, minus_two)))
        for i in range(max(pair - 2, 0), pair):
            starts = (i & 3) * stride, (i + 1 & 3) * stride + 1, (i + 2 & 3) * stride + 2
            for j in range(0, strips * _SHORTS + 1, LANES):
                store(triples, (i & 7) * stride + j, _sum_of_three(singles, starts, j))
        for i in range(max(pair - 8, 0), min(pair - 6, n)):
            starts = (i & 7) * stride, (i + 3 & 7) * stride + 3, (i + 6 & 7) * stride + 6
            silent = splat(row_mask[i])
            for strip in range(strips):
                j = strip * _SHORTS
                low = larger(add(_sum_of_three(triples, starts, j), one), one)
                high = larger(add(_sum_of_three(triples, starts, j + LANES), one), one)
                code = larger(to_codes(low, high), larger(load(column_mask, j), silent))
                store(codes, (strip * n + i) * _SHORTS, code)
    return codes


@njit(nogil=True, cache=True, inline="always")
def _sum_of_three(table: np.ndarray, starts: tuple[int, int, int], j: int) -> object:
    return add(add(load(table, starts[0] + j), load(table, starts[1] + j)), load(table, starts[2] + j))


@njit(nogil=True, cache=True)
def _turn_rows(codes: np.ndarray, first: int, turned: np.ndarray) -> None:
    """Transpose one vector's width of rows. Enough perfect shuffles of a square block transpose it."""
    block = _SHORTS * _SHORTS
    spare = aligned(2 * block, np.int16)
    for strip in range(len(codes)):
        _shuffle_rows(codes, (strip * codes.shape[1] + first) * _SHORTS, spare, 0)
        at = 0
        for _ in range(_SHUFFLES - 2):
            _shuffle_rows(spare, at, spare, block - at)
            at = block - at
        _shuffle_rows(spare, at, turned, strip * block)


@njit(nogil=True, cache=True, inline="always")
def _shuffle_rows(source: np.ndarray, start: int, target: np.ndarray, at: int) -> None:
    for row in range(LANES):
        low, high = interleave(
            load(source, start + row * _SHORTS), load(source, start + (row + LANES) * _SHORTS)
        )
        store(target, at + 2 * row * _SHORTS, low)
        store(target, at + (2 * row + 1) * _SHORTS, high)


@njit(nogil=True, cache=True)
def _quantiles(strip: np.ndarray, row_mask: np.ndarray, limits: np.ndarray) -> None:
    """Each column's KAPPA quantile among the rows that are not masked, found one bit at a time."""
    heard = 0
    for i in range(len(row_mask)):
        heard += row_mask[i] == 0
    enough = splat(np.int16(int(KAPPA * max(heard - 1, 0)) + 1))
    zero, one, limit = splat(np.int16(0)), splat(np.int16(1)), splat(np.int16(_MASKED))
    for bit in range(14, -1, -1):
        lower = subtract(limit, splat(np.int16(1 << bit)))
        a = b = c = d = zero  # four counts, so that none waits for the last
        for at in range(0, strip.size, 4 * _SHORTS):
            a = when_at_most(load(strip, at), lower, add(a, one), a)
            b = when_at_most(load(strip, at + _SHORTS), lower, add(b, one), b)
            c = when_at_most(load(strip, at + 2 * _SHORTS), lower, add(c, one), c)
            d = when_at_most(load(strip, at + 3 * _SHORTS), lower, add(d, one), d)
        limit = when_at_most(enough, add(add(a, b), add(c, d)), lower, limit)
    store(limits, 0, smaller(limit, splat(np.int16(_MASKED - 1))))


@njit(nogil=True, cache=True)
def _longest_trace(codes: np.ndarray, row_limits: np.ndarray, column_limits: np.ndarray) -> int:
    """Twice the largest Q."""
    strips, n, _ = codes.shape
    stride = (strips + 1) * _SHORTS
    table = aligned(3 * stride, np.int16)
    table[:] = 0
    best = zero = splat(np.int16(0))
    match, mismatch = splat(np.int16(2)), splat(np.int16(-1))
    older, old, new = _SHORTS, stride + _SHORTS, 2 * stride + _SHORTS
    for i in range(n):
        row_limit = splat(row_limits[i])
        for strip in range(strips):
            j = strip * _SHORTS
            limit = smaller(row_limit, load(column_limits, j))
            step = when_at_most(load(codes, (strip * n + i) * _SHORTS), limit, match, mismatch)
            before = larger(
                load(table, old + j - 1), larger(load(table, older + j - 1), load(table, old + j - 2))
            )
            value = larger(add(before, step), zero)
            store(table, new + j, value)
            best = larger(best, value)
        older, old, new = old, new, older
    store(table, 0, best)
    highest = 0
    for lane in range(_SHORTS):
        highest = max(highest, table[lane])
    return highest
