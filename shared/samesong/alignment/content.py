"""What an alignment is made of: a tune, or only chords and figures that many pieces share.

Values are tonal frames, (time, 4, 12), with both sides in one key.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from samesong.features.tonal import BASS, CHORDS, MELODY

_RIDGE = 1000.0
_CYCLE = (7, 140)  # frames: from two fast bars to twelve slow ones
_FIGURE = (4, 17)  # frames: 2 to 8 s


class Agreement(NamedTuple):
    """How the two sides agree along the path.

    `likeness` is the cosine of whole frames, and `harmony` the correlation of the chords. `tune` is that of
    the melodies, less what each side's chords predict, and `lead` less what its bass predicts too.
    """

    likeness: float
    harmony: float
    tune: float
    lead: float


class Variety(NamedTuple):
    """How much one side's aligned stretch holds.

    `chords` and `pitches` are the effective ranks of its changes of chord and of its melody: three chords
    give up to 2, and a metronome's clicks about as many. `cycle` is the highest autocorrelation of its
    chords, `figure` that of its melody within a few seconds, and `glide` the same at another pitch.
    `has_bass` is false for precomputed chroma, whose melody band is only a guess.
    """

    chords: float
    pitches: float
    cycle: float
    figure: float
    glide: float
    has_bass: bool


def agreement(a: np.ndarray, b: np.ndarray) -> Agreement:
    likeness, a, b = _cosine(a, b), _centred(a), _centred(b)
    tune, lead = (_cosine(_unexpected(a, by), _unexpected(b, by)) for by in ([CHORDS], [CHORDS, BASS]))
    return Agreement(likeness, _cosine(a[:, CHORDS], b[:, CHORDS]), tune, lead)


def variety(values: np.ndarray) -> Variety:
    chords, melody, frames = _centred(values[:, CHORDS]), values[:, MELODY], len(values)
    size = fft.next_fast_len(frames + _CYCLE[1], real=True)
    sums = fft.irfft(np.square(np.abs(fft.rfft(chords, size, axis=0))).sum(axis=1), size)
    lags = np.arange(_CYCLE[0], min(_CYCLE[1], frames * 2 // 3))
    cycle = (sums[lags] * frames / (frames - lags)).max(initial=0) / (sums[0] + 1)
    shifted = fft.irfft2(np.square(np.abs(fft.rfft2(melody, (size, 12)))), (size, 12))
    figures = shifted[slice(*_FIGURE)].max(axis=0) / (shifted[0, 0] + 1)
    figure, glide, has_bass = float(figures[0]), float(figures[1:].max()), bool(values[:, BASS].any())
    return Variety(_rank(chords), _rank(melody), float(cycle), figure, glide, has_bass)


def _centred(values: np.ndarray) -> np.ndarray:
    return np.asarray(values - values.sum(axis=0) / max(len(values), 1))


def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.vdot(a, b) / (np.sqrt(np.vdot(a, a) * np.vdot(b, b)) + 1))


def _unexpected(values: np.ndarray, bands: list[int]) -> np.ndarray:
    """The melody, less its ridge regression on the other `bands`."""
    known, melody = values[:, bands].reshape(len(values), 12 * len(bands)), values[:, MELODY]
    weights = np.linalg.solve(known.T @ known + _RIDGE * np.eye(known.shape[1]), known.T @ melody)
    return np.asarray(melody - known @ weights)


def _rank(values: np.ndarray) -> float:
    """The participation ratio of the eigenvalues of the frames' Gram matrix."""
    gram = values.T @ values
    return float(np.trace(gram) ** 2 / (np.vdot(gram, gram) + 1))
