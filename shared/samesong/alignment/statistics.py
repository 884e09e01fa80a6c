"""The fine pass on learned frames, and the statistics of its path that the scorer weighs."""

from typing import NamedTuple

import numpy as np

from samesong.alignment.coarse import best_key
from samesong.alignment.fine import STACK, Aligned, align
from samesong.features import segments, tonal

_KEY_CHANGE_FRAMES = 30  # the least that both sides must have left for a change of key
_KEY_CHANGE_SCORE = 42.0  # a coarse score that the rests of unrelated songs seldom reach
_WINDOW_HOP, _WINDOWS = 40, 4  # cells of the path to a window, and the most windows


class Statistics(NamedTuple):
    """The score and the cells of the path, and the larger share of either side that it spans.

    `resemblance` is the mean cosine of the segment encoder's vectors along the path, less their hubness.
    """

    score: float
    cells: int
    coverage: float
    resemblance: float


def follow(query: np.ndarray, match: np.ndarray, semitones: int) -> Aligned:
    """The alignment of two windows at a key shift, which goes on through one change of key."""
    aligned = align(query, match, semitones)
    if pair := _without_key_change(query, match, semitones, aligned):
        aligned = max(aligned, align(*pair, semitones, aligned.tempo), key=lambda one: one.score)
    return aligned


def _without_key_change(
    query: np.ndarray, match: np.ndarray, semitones: int, aligned: Aligned
) -> tuple[np.ndarray, np.ndarray] | None:
    """If the two match in another key after the path's end or before its start, transpose that stretch."""
    if not len(aligned.path):
        return None
    steps = aligned.tempo ** np.array([0.5, -0.5])
    starts, ends = ((aligned.path[[0, -1]] + STACK / 2) * steps).astype(int).tolist()
    for ours, theirs in ([slice(end, None) for end in ends], [slice(start) for start in starts]):
        if min(len(query[ours]), len(match[theirs])) < _KEY_CHANGE_FRAMES:
            continue
        score, key = best_key(query[ours], match[theirs])
        if key != semitones and score >= _KEY_CHANGE_SCORE:
            if len(match) > len(query):  # the longer track, whichever of the two is the query
                return query, _transposed(match, theirs, semitones - key)
            return _transposed(query, ours, key - semitones), match
    return None


def _transposed(frames: np.ndarray, stretch: slice, semitones: int) -> np.ndarray:
    frames = frames.copy()
    frames[stretch] = tonal.pack(np.roll(tonal.unpack(frames[stretch]), semitones, axis=2))
    return frames


def statistics(query: np.ndarray, match: np.ndarray, aligned: Aligned) -> Statistics:
    """For two windows of tonal frames, and the alignment of their learned frames."""
    if len(aligned.path) < 2:
        return Statistics(0, 0, 0, 0)
    spans = np.ptp(aligned.path, axis=0) + STACK
    audible = [max(values.any(axis=(1, 2)).sum(), 1) for values in (aligned.query, aligned.match)]
    coverage = min(float((spans / audible).max()), 1)
    return Statistics(aligned.score, len(aligned.path), coverage, _resemblance(query, match, aligned))


def _resemblance(query: np.ndarray, match: np.ndarray, aligned: Aligned) -> float:
    """Each pair of windows follows a straight line through its part of the path."""
    path = (aligned.path + STACK / 2) * aligned.tempo ** np.array([0.5, -0.5])
    count, half, lines = np.clip(round(len(path) / _WINDOW_HOP), 1, _WINDOWS), segments.LENGTH // 2, []
    for centre in ((np.arange(count) + 0.5) * len(path) / count).astype(int):
        near = np.arange(max(centre - half, 0), min(centre + half, len(path)))
        steps = near - near.mean()
        slopes = steps @ path[near] / (steps @ steps)
        middles = path[near].mean(axis=0) + slopes * (centre - near.mean())
        lines.append(middles[:, None] + slopes[:, None] * np.arange(-half, half))
    sides = zip((query, match), np.swapaxes(lines, 0, 1), strict=True)
    ours, theirs = np.split(
        segments.encode(*(segments.sampled(tonal.unpack(one), at) for one, at in sides)), 2
    )
    return float(np.mean(np.vecdot(ours[:, :-1], theirs[:, :-1]) + (ours[:, -1] + theirs[:, -1]) / 2))
