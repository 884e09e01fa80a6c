"""The optimal transposition index: the key shift that best fits two songs' mean chroma."""

import numpy as np
from numba import njit


@njit(nogil=True, cache=True)
def transposition(a: np.ndarray, b: np.ndarray) -> int:
    """The semitones, 0 to 11, to roll `b` up by. Each is (frames, 12) float32, or its sum as one frame."""
    profiles = np.zeros((2, 12))
    for song, chroma in enumerate((a, b)):
        for frame in range(len(chroma)):
            for pitch in range(12):
                profiles[song, pitch] += chroma[frame, pitch]
    best, best_fit = 0, -np.inf
    for shift in range(12):
        fit = 0.0
        for pitch in range(12):
            fit += profiles[0, (pitch + shift) % 12] * profiles[1, pitch]
        if fit > best_fit:
            best, best_fit = shift, fit
    return best
