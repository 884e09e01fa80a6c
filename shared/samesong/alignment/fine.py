"""The fine pass: a pair at two frames a second, at several tempi, in the key that the coarse pass chose."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

from samesong.alignment.coarse import WINDOW, read_only, window_starts
from samesong.alignment.soft import Cells, accumulate, as_columns, as_rows, best_path, make_room, score_cells
from samesong.features.tonal import FRAME_RATE
from samesong.types import Segment

STACK = 4
GAP = 0.7
TEMPI = (2**-0.25, 1.0, 2**0.25)  # the skipping steps stretch each by up to two more

_SECTIONS = 6  # at most, in one window
_SECTION_SHARE = 0.3  # of the best section's score, for another to be reported
_SECTION_SCORE = 30.0  # about what unrelated songs reach
_SHORTEST_SECTION = 4.0  # seconds


class Placement(NamedTuple):
    """Where to look: the first frame of a window on each side, and the key shift."""

    query_start: int
    match_start: int
    semitones: int


class Alignment(NamedTuple):
    semitones: int  # -5 to 6
    tempo_ratio: float
    segments: tuple[Segment, ...]


def placements(
    query_frames: int, scores: np.ndarray, semitones: np.ndarray, starts: np.ndarray
) -> list[Placement]:
    """The promising windows in one candidate's row of a coarse pass, best first."""
    query_starts = window_starts(query_frames)
    return [
        Placement(query_starts[at], int(starts[at]), int(semitones[at]))
        for at in np.argsort(-scores, kind="stable")
        if scores[at] >= 0.5 * scores.max()
    ]


def fine_score(query: np.ndarray, match: np.ndarray, place: Placement) -> tuple[float, float]:
    """The best score over the tempi, and the tempo that gave it."""
    return max((_score(*_windows(query, match, place), tempo), tempo) for tempo in TEMPI)


def explain(query: np.ndarray, match: np.ndarray, places: list[Placement], tempo: float) -> Alignment | None:
    """The aligned sections, which never overlap in the query, and the tempo ratio that they share."""
    found = [section for place in places for section in _sections(query, match, place, tempo)]
    if not found:
        return None
    found.sort(key=lambda section: -section[0])
    best_score, best, _ = found[0]
    segments: list[Segment] = []
    rise = run = 0.0
    for score, place, path in found:
        for taken in segments:
            path = path[(path[:, 0] < taken.query_start) | (path[:, 0] > taken.query_end)]
        pieces = np.split(path, np.flatnonzero(np.diff(path[:, 0]) > _SHORTEST_SECTION) + 1)
        path = max(pieces, key=len)
        strong = (
            score >= max(_SECTION_SHARE * best_score, _SECTION_SCORE) and place.semitones == best.semitones
        )
        if segments and not (strong and len(path) and np.ptp(path[:, 0]) >= _SHORTEST_SECTION):
            continue
        # A cell stands for the frames stacked on it.
        reach = STACK / FRAME_RATE * np.array([tempo**0.5, tempo**-0.5])
        start, end = path[0], path[-1] + reach
        end[0] = min([end[0], *(taken.query_start for taken in segments if taken.query_start > start[0])])
        segments.append(Segment(*(round(float(time), 2) for time in (start[0], end[0], start[1], end[1]))))
        query_spread, match_spread = path.std(axis=0) * len(path)
        rise, run = rise + query_spread, run + match_spread
    segments.sort(key=lambda segment: segment.query_start)
    return Alignment(
        (best.semitones + 5) % 12 - 5, round(float(rise / run if run else tempo), 3), tuple(segments)
    )


def _windows(query: np.ndarray, match: np.ndarray, place: Placement) -> tuple[np.ndarray, np.ndarray, int]:
    ours, theirs = query[place.query_start :][:WINDOW], match[place.match_start :][:WINDOW]
    return read_only(ours), read_only(theirs), place.semitones


def _sections(
    query: np.ndarray, match: np.ndarray, place: Placement, tempo: float
) -> Iterator[tuple[float, Placement, np.ndarray]]:
    """Local alignments, best first: each one's score, and its path as (query, match) seconds."""
    cells = _cells(*_windows(query, match, place), tempo)
    for number in range(_SECTIONS):
        score, path = best_path(cells, GAP)
        if score <= (_SECTION_SCORE if number else 0):
            return
        frames = path[:, ::-1] * [tempo**0.5, tempo**-0.5] + [place.query_start, place.match_start]
        yield score, place, frames / FRAME_RATE


@njit(nogil=True, cache=True)
def _cells(query: np.ndarray, match: np.ndarray, semitones: int, tempo: float) -> Cells:
    """Each side is stretched half of the way, so that swapping them gives the same score."""
    rows, columns = as_rows(match, tempo**-0.5), as_columns(as_rows(query, tempo**0.5), semitones)
    return score_cells(rows, columns, np.int64(STACK), make_room(rows.length, columns.length))


@njit(nogil=True, cache=True)
def _score(query: np.ndarray, match: np.ndarray, semitones: int, tempo: float) -> float:
    return accumulate(_cells(query, match, semitones, tempo), GAP, np.int64(3))[0]
