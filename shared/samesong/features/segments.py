"""Segment FTM2D: embeddings of a recording's stretches that ignore key and offset in time.

A window of tonal frames is tapered, and its 2-D Fourier magnitudes over pitch and time are compressed
and projected to unit vectors. A recording that is shorter than the window is wrapped around.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from samesong.features import tonal
from samesong.features.fitted import fitted
from samesong.features.spans import span_sums
from samesong.features.vectors import unit

DIMENSIONS = 128
STEP = 1.6  # tonal frames to a sample: 0.74 s
LENGTH = 96  # samples in a window
HOP = 16
FRAME_RATE = tonal.FRAME_RATE / STEP / HOP
QUERY_TEMPI = tuple(2 ** (np.arange(-3, 4) / 6))

_TIME_FREQUENCIES = 24
_SCALE = 280  # a unit vector's values, as int8


def embed(frames: np.ndarray, tempi: Sequence[float] = (1.0,)) -> np.ndarray:
    """Unit vectors (segments, DIMENSIONS) of packed tonal frames, played at each tempo in turn."""
    projection = fitted("segments")
    vectors = np.concatenate(
        [(spectra(frames, tempo) - projection["mean"]) @ projection["axes"] for tempo in tempi]
    )
    return unit(vectors)


def derive(data: bytes) -> bytes:
    """The stored embeddings, from stored tonal frames."""
    vectors = embed(tonal.Tonal.from_bytes(data).frames)
    return np.asarray(np.clip(np.rint(vectors * _SCALE), -127, 127), np.int8).tobytes()


def from_bytes(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.int8).reshape(-1, DIMENSIONS) * np.float32(1 / _SCALE)


def spectra(frames: np.ndarray, tempo: float) -> np.ndarray:
    """The vectors before projection, with silence cut out."""
    values = tonal.unpack(frames)
    heard = np.flatnonzero(values.any(axis=(1, 2)))
    values, step = values[heard] if len(heard) > 4 else values, STEP * tempo
    samples = span_sums(values, np.arange(max(1, int(len(values) / step)) + 1) * step)
    pitch = np.fft.rfft(samples)[:, :, 1:].reshape(len(samples), -1)
    starts = np.linspace(0, max(0, len(pitch) - LENGTH), max(0, round((len(pitch) - LENGTH) / HOP)) + 1)
    windows = pitch[(np.arange(LENGTH)[:, None] + starts.astype(int)) % len(pitch)]
    magnitudes = np.abs(_fourier() @ windows.reshape(LENGTH, -1)).reshape(-1, len(starts), pitch.shape[1])
    vectors = np.sqrt(magnitudes).transpose(1, 0, 2).reshape(len(starts), -1)
    return unit(vectors)


@cache
def _fourier() -> np.ndarray:
    frequencies = np.arange(1 - _TIME_FREQUENCIES, _TIME_FREQUENCIES)[:, None]
    waves = np.exp(-2j * np.pi * frequencies * np.arange(LENGTH) / LENGTH)
    return np.asarray(waves * np.hanning(LENGTH + 2)[1:-1], np.complex64)
