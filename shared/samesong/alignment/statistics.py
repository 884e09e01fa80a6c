"""The fine pass on learned frames, and the statistics of its path that the scorer weighs."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from samesong.alignment.coarse import best_key
from samesong.alignment.fine import STACK, Aligned, align
from samesong.features import segments, tonal

_KEY_CHANGE_FRAMES = 30  # the least that both sides must have left for a change of key
_KEY_CHANGE_SCORE = 42.0  # a coarse score that the rests of unrelated songs seldom reach
_WINDOW_HOP, _WINDOWS = 40, 4  # cells of the path to a window, and the most windows


class Statistics(NamedTuple):
    """`score`, `frames` and `freedom` are logarithms.

    `correlation` is that of the two sides along the path, and `changes` the same with slow movement
    filtered out. `freedom` is the number of independent frames behind the first, by Bartlett's formula:
    held chords and repeats add none. `coverage` is the larger share of either side that the path spans,
    and `loop` is as in `Fine`.
    """

    score: float
    frames: float
    correlation: float
    changes: float
    freedom: float
    coverage: float
    loop: float


def follow(query: np.ndarray, match: np.ndarray) -> tuple[int, Aligned]:
    """The key shift of two windows, and their alignment, which goes on through one change of key."""
    semitones = best_key(query, match)[1]
    aligned = align(query, match, semitones)
    if pair := _without_key_change(query, match, semitones, aligned):
        aligned = max(aligned, align(*pair, semitones, aligned.tempo), key=lambda one: one.score)
    return semitones, aligned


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


def statistics(aligned: Aligned) -> Statistics:
    if not len(aligned.path):
        return Statistics(0, 0, 0, 0, 0, 0, 0)
    path = np.concatenate([aligned.path, aligned.path[-1] + np.arange(1, STACK)[:, None]])
    size, spectra, shares = fft.next_fast_len(2 * len(path), real=True), [], []
    for values, cells in zip((aligned.query, aligned.match), path.T, strict=True):
        along = values[cells].reshape(len(path), -1)
        spectra.append(fft.rfft(along - along.mean(axis=0), size, axis=0).view(np.float32))
        shares.append(min((cells[-1] - cells[0] + 1) / max(values.any(axis=(1, 2)).sum(), 1), 1))
    ours, theirs, cross = powers = np.array(
        [np.vecdot(spectra[a], spectra[b]) for a, b in ((0, 0), (1, 1), (0, 1))], float
    )
    high = powers @ np.minimum(np.linspace(0, 3, len(cross)), 1) ** 2
    product = ours.sum() * theirs.sum() + 1
    return Statistics(
        np.log1p(aligned.score),
        np.log(len(path)),
        cross.sum() / np.sqrt(product),
        high[2] / np.sqrt(high[0] * high[1] + 1),
        np.log1p(product / (ours @ theirs + product / 1000)),
        max(shares),
        aligned.loop,
    )


def resemblance(query: np.ndarray, match: np.ndarray, aligned: Aligned) -> tuple[float, float]:
    """The mean cosine of the segment encoder's vectors of windows along the path, and their mean hubness."""
    if (cells := len(aligned.path)) < 2:
        return 0, 0
    path = (aligned.path + STACK / 2) * aligned.tempo ** np.array([0.5, -0.5])
    count, half, lines = np.clip(round(cells / _WINDOW_HOP), 1, _WINDOWS), segments.LENGTH // 2, []
    for centre in ((np.arange(count) + 0.5) * cells / count).astype(int):
        near = np.arange(max(centre - half, 0), min(centre + half, cells))
        slopes, middles = np.polyfit(near - centre, path[near], 1)
        lines.append(middles[:, None] + slopes[:, None] * np.arange(-half, half))
    ours, theirs = (
        segments.encode(tonal.unpack(frames).reshape(-1, tonal.VALUES), positions)
        for frames, positions in zip((query, match), np.swapaxes(lines, 0, 1), strict=True)
    )
    return float(np.vecdot(ours[:, :-1], theirs[:, :-1]).mean()), -float((ours + theirs)[:, -1].mean()) / 2
