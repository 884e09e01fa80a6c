"""The rough pass: the soft alignment on sketches, in 16-bit integers. It takes a few microseconds a pair.

C[i, j] = the bits that frames i and j agree on, plus those of i + 1 and j + 1
Z[i, j] = (C[i, j], centred in its row and in its column) / the deviation of C, less THRESHOLD
D[i, j] = max(0, Z[i, j] + max(D[i-1, j-1], D[i-2, j-1] - GAP, D[i-1, j-2] - GAP))

The score is the largest D. It tops out at several hundred, which only copies reach.
"""

from functools import cache

import numpy as np
from numba import njit

from samesong.alignment.simd import (
    SHORTS,
    add,
    aligned,
    larger,
    largest,
    load,
    multiply,
    round_up,
    set_bits,
    splat,
    store,
    subtract,
    total,
    xor,
)
from samesong.features import sketch
from samesong.features.fitted import fitted
from samesong.features.sketch import WORDS
from samesong.features.tonal import VALUES, Tonal

FRAME_RATE = sketch.FRAME_RATE
THRESHOLD = 0.85
GAP = 0.5
MAX_FRAMES = 400  # 9 minutes. Longer sketches are not aligned, and their sums could overflow.
KEYS = 3  # at most

_KEY_MARGIN = 0.15  # a key is tried if its profile fits this nearly as well as the best
_SCALE = 8  # integer steps to a bit
_BARRED = 10_000  # as a column's mean: no alignment passes through it


def derive(data: bytes) -> bytes:
    """The stored sketch of stored tonal frames, with its null level against the cohort."""
    query = sketch.in_every_key(Tonal.from_bytes(data).frames)
    scores = np.nan_to_num(rough_pass(query, *_cohort()))
    return sketch.to_bytes(query[0], float(np.log1p(scores).mean()))


@cache
def _cohort() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sketches = [sketch.in_every_key(frames)[0] for frames in fitted("cohort")["frames"]]
    edges = np.cumsum([0, *map(len, sketches)])
    return np.concatenate(sketches), edges[:-1], edges[1:]


@njit(nogil=True, cache=True)
def rough_pass(query: np.ndarray, frames: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The best score of the query against each span of `frames`, or NaN where either is too long or short.

    `query` is (12, time, 3): its sketch in every key. `frames` is (time, 3).
    """
    scores, columns = np.full(len(starts), np.nan, np.float32), query.shape[1]
    if not 2 < columns <= MAX_FRAMES:
        return scores
    width = round_up(columns, SHORTS)
    planes = aligned(12 * (WORDS + 1) * width, np.int16).reshape(12, -1)
    planes[:] = 0
    planes[:, WORDS * width : WORDS * width + columns] = 1  # the last plane masks the padding
    profiles, theirs, fits = np.empty((12, VALUES), np.float32), np.empty(VALUES, np.float32), np.empty(12)
    for key in range(12):
        _profile(query[key], profiles[key])
        for word in range(WORDS):
            for column in range(columns):
                planes[key, word * width + column] = query[key, column, word]
    cells, spare = aligned((MAX_FRAMES + 1) * width, np.int16), aligned(4 * (width + SHORTS), np.int16)
    cells[:] = 0
    sums = np.empty(MAX_FRAMES, np.int32)
    for candidate in range(len(starts)):
        rows = frames[starts[candidate] : ends[candidate]]
        if not 2 < len(rows) <= MAX_FRAMES:
            continue
        _profile(rows, theirs)
        for key in range(12):
            fit = np.float32(0)
            for value in range(VALUES):
                fit += profiles[key, value] * theirs[value]
            fits[key] = fit
        best, least = 0.0, -np.inf
        for _ in range(KEYS):
            key = 0
            for other in range(12):
                key = other if fits[other] > fits[key] else key
            if fits[key] < least:
                break
            least, fits[key] = max(least, fits[key] - _KEY_MARGIN), -np.inf
            best = max(best, _align(rows, planes[key], columns, cells, sums, spare))
        scores[candidate] = best
    return scores


@njit(nogil=True, cache=True, fastmath=True)
def _profile(frames: np.ndarray, profile: np.ndarray) -> None:
    """How often each bit is set, centred and of unit length."""
    for word in range(WORDS):
        for bit in range(4):
            counts = 0  # of four bits at once, each in 16 bits of its own
            for row in range(len(frames)):
                counts += (frames[row, word] >> bit & 0x1111) * 0x1001001001 & 0x1000100010001
            for part in range(4):
                profile[16 * word + 4 * part + bit] = counts >> 16 * part & 0xFFFF
    mean = squares = np.float32(0)
    for value in range(VALUES):
        mean += profile[value] / np.float32(VALUES)
    for value in range(VALUES):
        profile[value] -= mean
        squares += profile[value] * profile[value]
    for value in range(VALUES):
        profile[value] /= np.sqrt(squares + np.float32(1))


@njit(nogil=True, cache=True, error_model="numpy")
def _align(
    rows: np.ndarray, planes: np.ndarray, columns: int, cells: np.ndarray, sums: np.ndarray, spare: np.ndarray
) -> float:
    width, n = len(planes) // (WORDS + 1), len(rows)
    stride, zero = width + SHORTS, splat(np.int16(0))
    means = 3 * stride  # in `spare`, after three rows of D
    spare[:] = 0
    for i in range(n):
        a, b, c, row = (
            splat(np.int16(~rows[i, 0])),
            splat(np.int16(~rows[i, 1])),
            splat(np.int16(~rows[i, 2])),
            zero,
        )
        for j in range(0, width, SHORTS):
            bits = set_bits(
                xor(a, load(planes, j)), xor(b, load(planes, width + j)), xor(c, load(planes, 2 * width + j))
            )
            store(cells, i * width + j, bits)
            store(spare, means + j, add(load(spare, means + j), bits))
            row = add(row, multiply(bits, load(planes, WORDS * width + j)))
        sums[i] = total(row)
    first = second = count = 0
    for i in range(0, n - 1, max(1, n // 12)):  # a sample gives the deviation well enough
        row_first = row_second = np.int32(0)
        above, below = cells[i * width :], cells[(i + 1) * width + 1 :]
        for j in range(columns - 1):
            cell = np.int32(above[j] + below[j])
            row_first, row_second = np.int32(row_first + cell), np.int32(row_second + cell * cell)
        first, second, count = first + int(row_first), second + int(row_second), count + columns - 1
    deviation = _SCALE * np.sqrt(second / count - (first / count) ** 2 + 1)
    own, share = spare[means:], np.float32(_SCALE / n)
    for j in range(columns - 1):
        own[j] = np.int16(np.float32(own[j] + own[j + 1]) * share + np.float32(0.5))
    own[columns - 1 :] = _BARRED

    offset = THRESHOLD * deviation - _SCALE * first / count + 0.5
    best, gap, scale = zero, splat(np.int16(GAP * deviation)), splat(np.int16(_SCALE))
    older, old, new = SHORTS, stride + SHORTS, 2 * stride + SHORTS
    for i in range(n - 1):
        shift = splat(np.int16((sums[i] + sums[i + 1]) * (_SCALE / columns) + offset))
        for j in range(0, width, SHORTS):
            at = i * width + j
            z = multiply(add(load(cells, at), load(cells, at + width + 1)), scale)
            z = subtract(z, add(shift, load(spare, means + j)))
            skip = subtract(larger(load(spare, older + j - 1), load(spare, old + j - 2)), gap)
            value = larger(add(z, larger(load(spare, old + j - 1), skip)), zero)
            store(spare, new + j, value)
            best = larger(best, value)
        older, old, new = old, new, older
    return largest(best) / deviation
