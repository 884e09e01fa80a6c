"""FTM2D (Bertin-Mahieux and Ellis, 2012): one vector a track, of 2-D Fourier magnitudes of beat chroma."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from samesong.features.spans import span_medians
from samesong.features.vectors import unit
from samesong.research.baselines.pairwise import NEARLY_ZERO, Inputs, Pairwise, Reduced, check_count

BEATS = 75
FEWEST = 20
POWER = 1.96
COMPRESSION = 5


class Ftm2d(Pairwise):
    """A track of under 75 beats is padded with silence."""

    tile = 1024

    def reduce(self, inputs: Inputs) -> Reduced:
        assert inputs.chroma
        values, rate = inputs.chroma
        chroma = np.maximum(span_medians(values, inputs.beat_times(inputs.chroma) * rate), 0)
        check_count(int(chroma.any(axis=1).sum()), FEWEST, None, "beats that hold sound")
        chroma /= chroma.max()
        chroma = unit(unit(chroma) ** POWER) * np.linalg.norm(chroma, axis=1, keepdims=True)
        chroma = np.pad(chroma, ((0, max(0, BEATS - len(chroma))), (0, 0)))
        magnitudes = np.abs(fft.fft2(sliding_window_view(chroma, BEATS, axis=0))).reshape(-1, 12 * BEATS)
        return (unit(np.median(np.log1p(COMPRESSION * unit(magnitudes)), axis=0)).astype(np.float32),)

    def measure(self, rows: Sequence[Reduced], columns: Sequence[Reduced], wanted: np.ndarray) -> np.ndarray:
        ours, theirs = (np.array([vector for (vector,) in side]) for side in (rows, columns))
        cosines = ours @ theirs.T
        _invert_distances(cosines)
        return np.asarray(cosines[None])


@njit(nogil=True, cache=True, error_model="numpy", fastmath={"nnan", "nsz"})
def _invert_distances(cosines: np.ndarray) -> None:
    """The vector of a track that is mostly silent is all zeros. No other has a cosine of 0 with any."""
    flat, zero, one = cosines.reshape(-1), np.float32(0), np.float32(1)
    for at in range(len(flat)):
        distance = np.sqrt(max(np.float32(2) * (one - flat[at]), zero))
        flat[at] = one / (distance + np.float32(NEARLY_ZERO)) if flat[at] > zero else zero


ftm2d = Ftm2d()
