"""Finds the moments at which two scores of one song correspond."""

import numpy as np
from numba import njit

from samesong.features.vectors import unit
from training.scores import BASS, DRUMS, LEAD, PART, Score, pitch_classes

STEP = 0.5  # seconds
_REACH = 20  # steps on each side of a moment that must match too
_LEAST_COSINE = 0.45


def corresponding(first: Score, second: Score, span: tuple[float, float]) -> tuple[np.ndarray, int]:
    """(moments, 2) seconds within `span` of each score, and the semitones from first to second."""
    edges = np.arange(*span, STEP)
    a, b = _profiles(first, edges), _profiles(second, edges)
    fits = [np.vdot(np.roll(a.sum(axis=0), key, axis=1), b.sum(axis=0)) for key in range(12)]
    found = []
    for key in np.argsort(fits)[-2:]:
        ours, theirs = (unit((x - 0.7 * x.mean(axis=0)).reshape(len(x), -1)) for x in (np.roll(a, key, 2), b))
        found.append((*_local_alignment(ours @ theirs.T - _LEAST_COSINE), int(key)))
    _, path, key = max(found, key=lambda one: one[0])
    return edges[path if len(path) > 2 * _REACH else path[:0]], key


def _profiles(score: Score, edges: np.ndarray) -> np.ndarray:
    """(steps, 2, 12): the pitch classes of all parts, and of the tune and the bass."""
    part = score.notes[:, PART]
    weights = [
        pitch_classes(score.notes[kept], edges) for kept in (part != DRUMS, (part == LEAD) | (part == BASS))
    ]
    roots = np.sqrt(np.stack(weights, axis=1))
    return (unit(roots - roots.mean(axis=2, keepdims=True)) * [[1], [0.7]]).astype(np.float32)


@njit(cache=True)
def _local_alignment(cells: np.ndarray) -> tuple[float, np.ndarray]:
    """Smith-Waterman with steps (1, 1), (2, 1) and (1, 2): the best score, and its path."""
    totals, steps = np.zeros(cells.shape), np.zeros(cells.shape, np.int8)
    for i in range(2, len(cells)):
        for j in range(2, cells.shape[1]):
            before = totals[i - 1, j - 1], totals[i - 2, j - 1] - 0.2, totals[i - 1, j - 2] - 0.2
            best = max(before)
            steps[i, j] = before.index(best)
            totals[i, j] = max(best + cells[i, j], 0)
    i, j = divmod(totals.argmax(), cells.shape[1])
    path, length = np.empty((len(cells), 2), np.int64), 0
    while totals[i, j] > 0:
        path[length], length = (i, j), length + 1
        i, j = i - 1 - (steps[i, j] == 1), j - 1 - (steps[i, j] == 2)
    return totals.max(), path[:length][::-1]
