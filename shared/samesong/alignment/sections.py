"""Explains a match: the sections that align, and the key shift and tempo ratio that they share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samesong.alignment.coarse import Placement
from samesong.alignment.fine import GAP, STACK, cells_at
from samesong.alignment.soft import BARRED, best_path
from samesong.features.tonal import FRAME_RATE, nearest_shift
from samesong.types import Segment

_SECTIONS = 6  # at most, in one window
_SHARE = 0.35  # of the best section's score, for another to be reported
_CHANCE = 65.0  # a score that few stretches of unrelated songs reach
_SHORTEST = 4.0  # seconds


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
    found = [section for place in places for section in _sections(query, match, place, tempo)]
    if not found:
        return None
    found.sort(key=lambda section: -section[0])
    best_score, key, _ = found[0]
    reach = STACK / FRAME_RATE * np.array([tempo**0.5, tempo**-0.5])  # of the frames stacked on a cell
    segments: list[Segment] = []
    paths = {}
    spreads = np.zeros(2)
    for score, semitones, path in found:
        for taken in segments:
            path = path[(path[:, 0] < taken.query_start) | (path[:, 0] > taken.query_end)]
        path = max(np.split(path, np.flatnonzero(np.diff(path[:, 0]) > _SHORTEST) + 1), key=len)
        strong = score >= max(_SHARE * best_score, _CHANCE) and semitones == key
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


def _sections(
    query: np.ndarray, match: np.ndarray, place: Placement, tempo: float
) -> Iterator[tuple[float, int, np.ndarray]]:
    """Local alignments, best first: each one's score, key shift, and path as (query, match) seconds."""
    cells = cells_at(query, match, place, tempo)
    for number in range(_SECTIONS):
        score, path = best_path(cells, GAP)
        if score <= (_CHANCE if number else 0):
            return
        cells.column_shift[path[0, 1] : path[-1, 1] + 1] = BARRED
        frames = path[:, ::-1] * [tempo**0.5, tempo**-0.5] + [place.query_start, place.match_start]
        yield score, place.semitones, frames / FRAME_RATE
