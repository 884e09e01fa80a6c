"""The fine pass: a pair at two frames a second, at several tempi, in the key that the coarse pass chose."""

from typing import NamedTuple

import numpy as np
from numba import njit

from samesong.alignment.coarse import WINDOW, Placement, far_tempo, read_only
from samesong.alignment.content import Agreement, Variety, agreement, variety
from samesong.alignment.soft import (
    THRESHOLD,
    ZERO,
    Cells,
    Rows,
    accumulate,
    as_columns,
    as_rows,
    best_path,
    make_room,
    score_cells,
)
from samesong.features.tonal import BANDS

STACK = 4
GAP = 0.7
# The skipping steps stretch each by up to two more. The first and the last are for `far_tempo` alone.
TEMPI = (0.5, 2**-0.5, 2**-0.25, 1.0, 2**0.25, 2**0.5, 2.0)

_NEAR = 6  # frames; a shift this small is still the same alignment


class Fine(NamedTuple):
    """The best alignment, and what tells a shared song from a shared pattern.

    `loop` is the mean cell score of the best shifted alignment: a loop aligns as well a few bars on.
    """

    score: float
    tempo: float
    frames: int
    loop: float
    agreement: Agreement
    varieties: tuple[Variety, Variety]

    @property
    def likeness(self) -> float:
        """High for copies of one recording."""
        return self.agreement.likeness


class Aligned(NamedTuple):
    """Both sides as (time, 4, 12) values in one key and tempo, and the best path as (query, match) cells."""

    score: float
    tempo: float
    loop: float
    query: np.ndarray
    match: np.ndarray
    path: np.ndarray


def fine_pass(query: np.ndarray, match: np.ndarray, place: Placement, tempo: float | None = None) -> Fine:
    score, tempo, loop, a, b, path = align(*windows(query, match, place), place.semitones, tempo)
    ours, theirs = path.T
    varieties = variety(_span(a, ours)), variety(_span(b, theirs))
    return Fine(score, tempo, len(path), loop, agreement(a[ours], b[theirs]), varieties)


def align(query: np.ndarray, match: np.ndarray, semitones: int, tempo: float | None = None) -> Aligned:
    """The best alignment of two windows of packed frames, at `tempo` or else at the one that suits them."""
    far = far_tempo(len(query), len(match))
    tempi = np.array([tempo] if tempo else [*TEMPI[1:-1], *([far] if far else [])], float)
    score, tempo, path, loop, ours, theirs = _align(read_only(query), read_only(match), semitones, tempi)
    return Aligned(score, tempo, loop, np.roll(_values(ours), semitones, 2), _values(theirs), path[:, ::-1])


def cells_at(query: np.ndarray, match: np.ndarray, place: Placement, tempo: float) -> Cells:
    return _cells(*windows(query, match, place), place.semitones, tempo)[0]


def windows(query: np.ndarray, match: np.ndarray, place: Placement) -> tuple[np.ndarray, np.ndarray]:
    return read_only(query[place.query_start :][:WINDOW]), read_only(match[place.match_start :][:WINDOW])


def _values(rows: Rows) -> np.ndarray:
    return rows.words.view(np.uint8).reshape(-1, BANDS, 12) - np.float32(ZERO)


def _span(values: np.ndarray, frames: np.ndarray) -> np.ndarray:
    return values[frames[0] : frames[-1] + 1] if len(frames) else values[:0]


@njit(nogil=True, cache=True)
def _cells(query: np.ndarray, match: np.ndarray, semitones: int, tempo: float) -> tuple[Cells, Rows, Rows]:
    """Each side is stretched half of the way, so that swapping them gives the same score."""
    ours, theirs = as_rows(query, tempo**0.5), as_rows(match, tempo**-0.5)
    room = make_room(theirs.length, ours.length)
    return score_cells(theirs, as_columns(ours, semitones), np.int64(STACK), room), ours, theirs


@njit(nogil=True, cache=True)
def _align(
    query: np.ndarray, match: np.ndarray, semitones: int, tempi: np.ndarray
) -> tuple[float, float, np.ndarray, float, Rows, Rows]:
    best, best_tempo = -1.0, 1.0
    for tempo in tempi:
        tried = _cells(query, match, semitones, tempo)
        score = accumulate(tried[0], GAP, np.int64(3))[0]
        if score > best:
            best, best_tempo, (cells, ours, theirs) = score, tempo, tried
    path = best_path(cells, GAP)[1]
    return best, best_tempo, path, _loop(cells, path), ours, theirs


@njit(nogil=True, cache=True, fastmath=True)
def _loop(cells: Cells, path: np.ndarray) -> float:
    """The best mean of Z + THRESHOLD along the path, with one side shifted by up to half of it."""
    n, reach = len(path), len(path) // 2
    sums, counts = np.zeros(2 * reach + 1), np.zeros(2 * reach + 1)
    for step in range(n):
        i = path[step, 0]
        row, scale, shift = cells.sums[i], cells.row_scale[i], cells.row_shift[i] + THRESHOLD
        for other in range(max(0, step - reach), min(n, step + reach + 1)):
            j = path[other, 1]
            sums[other - step + reach] += (
                row[j] * (scale + cells.column_scale[j]) + shift + cells.column_shift[j]
            )
            counts[other - step + reach] += 1
    best = 0.0
    for at in range(len(sums)):
        if abs(at - reach) > _NEAR:
            best = max(best, sums[at] / counts[at])
    return best
