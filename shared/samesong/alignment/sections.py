"""Explains a match: the sections that align, the key shift of the best one, and their tempo ratio."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samesong.alignment.coarse import Placement, best_key
from samesong.alignment.fine import GAP, STACK, cells_at, windows
from samesong.alignment.soft import BARRED, Cells, best_path
from samesong.features.tonal import FRAME_RATE, nearest_shift
from samesong.types import Segment

_SECTIONS = 6  # at most, in one window
_SHARE = 0.35  # of the best section's score, for another to be reported
_CHANCE = 65.0  # a score that few stretches of unrelated songs reach
_SHORTEST = 4.0  # seconds
_KEY_CHANGE = 20  # frames: the shortest stretch that is tried in other keys


class Alignment(NamedTuple):
    semitones: int | None  # -5 to 6; None from a method that ignores pitch
    tempo_ratio: float
    segments: tuple[Segment, ...]  # in order, and not overlapping in the query


def explain(query: np.ndarray, match: np.ndarray, places: list[Placement], tempo: float) -> Alignment | None:
    traced = trace(query, match, places, tempo)
    return traced[0] if traced else None


def trace(
    query: np.ndarray, match: np.ndarray, places: list[Placement], tempo: float
) -> tuple[Alignment, list[np.ndarray]] | None:
    """The alignment, and the path through each of its segments, as (query, match) seconds."""
    found = [section for place in places for section in _in_any_key(query, match, place, tempo)]
    if not found:
        return None
    found.sort(key=lambda section: -section[0])
    best_score, key, _ = found[0]
    reach = STACK / FRAME_RATE * np.array([tempo**0.5, tempo**-0.5])  # of the frames stacked on a cell
    segments: list[Segment] = []
    paths = {}
    spreads = np.zeros(2)
    for score, _, path in found:
        for taken in segments:
            path = path[(path[:, 0] < taken.query_start) | (path[:, 0] > taken.query_end)]
        path = max(np.split(path, np.flatnonzero(np.diff(path[:, 0]) > _SHORTEST) + 1), key=len)
        strong = score >= max(_SHARE * best_score, _CHANCE)
        if segments and not (strong and len(path) and np.ptp(path[:, 0]) >= _SHORTEST):
            continue
        start, end = path[0], path[-1] + reach
        end[0] = min([end[0], *(taken.query_start for taken in segments if taken.query_start > start[0])])
        segments.append(Segment.between(start, end))
        paths[segments[-1]] = path
        spreads += path.std(axis=0) * len(path)
    segments.sort(key=lambda segment: segment.query_start)
    ratio = spreads[0] / spreads[1] if spreads[1] else tempo
    alignment = Alignment(nearest_shift(key), round(float(ratio), 3), tuple(segments))
    return alignment, [paths[segment] for segment in segments]


def _in_any_key(
    query: np.ndarray, match: np.ndarray, place: Placement, tempo: float
) -> Iterator[tuple[float, int, np.ndarray]]:
    """The sections in the place's key, and those of the stretches that are left, if they change key."""
    ours, theirs = windows(query, match, place)
    left = np.ones(len(ours), bool)
    for score, semitones, path in _sections(cells_at(query, match, place, tempo), place, tempo, 0):
        first, last = (path[[0, -1], 0] * FRAME_RATE).astype(int) - place.query_start
        left[first : last + 1] = False
        yield score, semitones, path
    for first, last in np.flatnonzero(np.diff(left, prepend=False, append=False)).reshape(-1, 2):
        if last - first < _KEY_CHANGE:
            continue
        moved = Placement(place.query_start + first, place.match_start, best_key(ours[first:last], theirs)[1])
        if moved.semitones != place.semitones:
            cells = cells_at(query[: place.query_start + last], match, moved, tempo)
            yield from _sections(cells, moved, tempo, _CHANCE)


def _sections(
    cells: Cells, place: Placement, tempo: float, least: float
) -> Iterator[tuple[float, int, np.ndarray]]:
    """Local alignments, best first: each one's score, key shift, and path as (query, match) seconds."""
    for number in range(_SECTIONS):
        score, path = best_path(cells, GAP)
        if score <= (_CHANCE if number else least):
            return
        cells.column_shift[path[0, 1] : path[-1, 1] + 1] = BARRED
        frames = path[:, ::-1] * [tempo**0.5, tempo**-0.5] + [place.query_start, place.match_start]
        yield score, place.semitones, frames / FRAME_RATE
