"""CREMA: the pitch classes of the chord that a trained network hears (McFee and Bello, 2017)."""

from functools import cache
from importlib.resources import files

import numpy as np

from samesong.features.cqt import BINS_PER_OCTAVE
from samesong.features.network import Network, open_network

_BINS = 6 * BINS_PER_OCTAVE
_FLOOR = 1e-4  # -80 dB
_CHUNK = 8192  # frames; bounds the network's memory
_CONTEXT = 128  # frames shared with the next chunk


def crema(magnitudes: np.ndarray) -> np.ndarray:
    """Probabilities (frames, 12) from constant-Q magnitudes (frames, 252)."""
    harmonics = (magnitudes[:, :_BINS], magnitudes[:, -_BINS:])
    peaks = [max(harmonic.max(), 1e-20) for harmonic in harmonics]
    parts = []
    for start in range(0, len(magnitudes), _CHUNK):
        first = max(0, start - _CONTEXT)
        rows = slice(first, start + _CHUNK + _CONTEXT)
        levels = np.stack([harmonic[rows] / peak for harmonic, peak in zip(harmonics, peaks, strict=True)])
        np.log(np.maximum(levels, _FLOOR, out=levels), out=levels)
        levels *= np.float32(20 / np.log(10))
        (pitches,) = _session().run(None, {"decibels": levels[None]})
        parts.append(pitches[start - first :][:_CHUNK])
    return np.concatenate(parts)


@cache
def _session() -> Network:
    return open_network(files("samesong.features").joinpath("data/crema.onnx").read_bytes())
