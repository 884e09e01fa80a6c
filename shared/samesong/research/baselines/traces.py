"""Local alignment of a cross-recurrence R, by three published rules. Each score is the largest Q.

    Q[i, j] = max(0, the best over the steps of Q[predecessor] + credit + (a match or a mismatch))

QMAX (Serrà et al., 2009): steps of (1, 1), (2, 1) and (1, 2). A match is 1, and a mismatch -0.5.
DMAX (Chen et al., 2018): also (3, 1) and (1, 3). A step's credit is the matches that it jumps in its last
    column or row.
SMITH_WATERMAN (Tralie, 2015): Qmax's steps. A match is 1. A mismatch is -1, less 0.5 after a match (a gap
    opens) and 0.7 after a mismatch (it extends).
"""

import numpy as np
from numba import njit

from samesong.alignment.simd import SHORTS, add, aligned, larger, largest, load, splat, store, when_at_most
from samesong.research.baselines.recurrence import MATCH, TOP

QMAX, DMAX, SMITH_WATERMAN = range(3)

# Scores are 16-bit counts of halves or, for the last rule, of tenths. That bounds the length of a side.
_UNITS = (2, 2, 10)
MAX_FRAMES = 10_000
MAX_BLOCKS = 3_000

_STEPS = ((1, 1), (2, 1), (1, 2), (3, 1), (1, 3))


@njit(nogil=True, cache=True)
def trace_score(matches: np.ndarray, rule: int) -> float:
    table = aligned(4 * matches.shape[1], np.int16).reshape(4, -1)
    return _accumulate(matches, rule, table, np.int64(3)) / _UNITS[rule]


def trace_path(matches: np.ndarray, rule: int) -> np.ndarray:
    """The (row, column) cells of the best alignment, in order: from the largest Q back along the largest."""
    table = np.empty_like(matches)
    _accumulate(matches, rule, table, -1)
    cell, path = divmod(int(table.argmax()), table.shape[1]), []
    while table[cell] > 0:
        path.append(cell)
        before = ((cell[0] - rows, cell[1] - columns) for rows, columns in _STEPS[: 5 if rule == DMAX else 3])
        cell = max(before, key=table.__getitem__)
    return np.array(path[::-1], int).reshape(-1, 2) - (TOP, SHORTS)


@njit(nogil=True, cache=True)
def _accumulate(matches: np.ndarray, rule: int, table: np.ndarray, wrap: int) -> int:
    """The largest Q. Row i of Q is written to row `i & wrap` of the table."""
    stride = matches.shape[1]
    table[:] = 0
    best = zero = splat(np.int16(0))
    match = splat(np.int16(_UNITS[rule]))
    mismatch = splat(np.int16(-17 if rule == SMITH_WATERMAN else -MATCH // 2))
    for i in range(TOP, len(matches)):
        new, old = (i & wrap) * stride, (i - 1 & wrap) * stride
        older, oldest = (i - 2 & wrap) * stride, (i - 3 & wrap) * stride
        for j in range(SHORTS, stride, SHORTS):
            at = i * stride + j
            even, down, across = (
                load(table, old + j - 1),
                load(table, older + j - 1),
                load(table, old + j - 2),
            )
            if rule == DMAX:
                above, left = load(matches, at - stride), load(matches, at - 1)
                down = add(
                    larger(down, add(load(table, oldest + j - 1), load(matches, at - 2 * stride))), above
                )
                across = add(larger(across, add(load(table, old + j - 3), load(matches, at - 2))), left)
            before = missed = larger(even, larger(down, across))
            if rule == SMITH_WATERMAN:  # MATCH is the 0.2 that opening a gap saves over extending one
                missed = larger(
                    add(even, load(matches, at - stride - 1)),
                    larger(
                        add(down, load(matches, at - 2 * stride - 1)),
                        add(across, load(matches, at - stride - 2)),
                    ),
                )
            value = when_at_most(
                load(matches, at), zero, larger(add(missed, mismatch), zero), add(before, match)
            )
            store(table, new + j, value)
            best = larger(best, value)
    return largest(best)
