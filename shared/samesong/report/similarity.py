"""What a plot shows of two recordings' tonal frames: the cells that alignment scores, and its paths."""

from itertools import product

import numpy as np

from samesong.alignment.coarse import Placement, coarse_pass, window_starts
from samesong.alignment.fine import STACK, TEMPI, cells_at
from samesong.alignment.sections import trace
from samesong.alignment.soft import THRESHOLD
from samesong.report.figure import MOST_CELLS
from samesong.types import Match, Segment


def aligned_paths(match: Match, query: np.ndarray | None, other: np.ndarray | None) -> list[np.ndarray]:
    """A path of (query, match) seconds from the start to the end of each of the match's segments.

    Only the ends are stored, so the pair is aligned again, and that counts only if it gives the very same
    segments. Otherwise the paths are straight, as those of a duplicate are.
    """
    lines = [_ends(segment) for segment in match.segments]
    if query is None or other is None or not lines or match.verdict == "duplicate":
        return lines
    # A stored link may have been aligned from the other side.
    for turn in (1, -1):
        first, second = (query, other)[::turn]
        places = coarse_pass(first, [second], threads=1).placements(0)
        for tempo in _likeliest_tempi(match):
            traced = trace(first, second, places, tempo**turn)
            ends = (_ends(segment)[:, ::turn].tobytes() for segment in traced[0].segments) if traced else ()
            paths = dict(zip(ends, traced[1] if traced else (), strict=True))
            if paths.keys() == {line.tobytes() for line in lines}:
                return [np.vstack([line[0], paths[line.tobytes()][1:, ::turn], line[1]]) for line in lines]
    return lines


def cross_similarity(match: Match, query: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(query, match) z-scores, in the match's key and tempo. Of long recordings, each block's best."""
    tempo = _likeliest_tempi(match)[0]
    steps, lengths = (tempo**0.5, tempo**-0.5), (len(query), len(other))
    shape = [max(1, min(MOST_CELLS, int(length / step))) for length, step in zip(lengths, steps, strict=True)]
    matrix = np.zeros(shape, np.float32)
    for starts in product(*map(window_starts, lengths)):
        cells = cells_at(query, other, Placement(starts[0], starts[1], (match.semitones or 0) % 12), tempo)
        sums = cells.sums[:, : len(cells.column_scale)]
        scale = cells.row_scale[:, None] + cells.column_scale
        block = (sums * scale + cells.row_shift[:, None] + (cells.column_shift + THRESHOLD)).T
        if not block.size:
            continue
        places: list[np.ndarray] = []
        for axis in (1, 0):
            middles = starts[axis] + (np.arange(block.shape[axis]) + STACK / 2) * steps[axis]
            parts, firsts = np.unique((middles * shape[axis] / lengths[axis]).astype(int), return_index=True)
            block = np.maximum.reduceat(block, firsts, axis)
            places.insert(0, parts)
        matrix[np.ix_(*places)] = np.maximum(matrix[np.ix_(*places)], block)
    return matrix


def _ends(segment: Segment) -> np.ndarray:
    return np.array(
        [[segment.query_start, segment.match_start], [segment.query_end, segment.match_end]], float
    )


def _likeliest_tempi(match: Match) -> list[float]:
    return sorted(TEMPI, key=lambda tempo: abs(np.log(tempo / (match.tempo_ratio or 1))))
