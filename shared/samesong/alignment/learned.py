"""Learned frames: what performances of one song have in common, computed from the stored tonal frames.

A small network convolves over time and around the circle of pitch classes, so transposing its input
transposes its output. That has the layout of tonal frames, and the same kernels align it.
`python -m training.verifier` trains it, on rendered MIDI alone.
"""

from functools import cache

import numpy as np

from samesong.features import tonal
from samesong.features.fitted import fitted
from samesong.features.vectors import unit

INPUT_SCALE = 0.25
SOFTNESS = 12  # added to a frame's squared norm: a doubtful frame stays short, and so counts less
CIRCULANT = (np.arange(12)[:, None] - np.arange(12)) % 12

_LEVELS = 20  # quantisation steps to one unit
# Orthonormal rows, in pairs: the frequencies 0 and 6, and then the cosine and the sine of each other one.
_WAVES = np.exp(2j * np.pi * np.outer(range(7), range(12)) / 12)
_FOURIER = unit(
    np.array([*_WAVES[::6].real, *(part for one in _WAVES[1:6] for part in (one.real, one.imag))])
).astype(np.float32)


def learned_frames(frames: np.ndarray) -> np.ndarray:
    """From packed frames to as many packed frames. Silence stays silent."""
    values = np.ascontiguousarray(tonal.unpack(frames).T) * np.float32(INPUT_SCALE)  # pitch, band, time
    spectrum = _spectrum(values)
    gate, hidden = np.split(_convolve(spectrum, "gated"), 2, axis=1)
    hidden = hidden * np.maximum(gate, 0)
    hidden += np.maximum(_convolve(_spectrum(hidden), "residual"), 0)
    out = _convolve(_spectrum(hidden), "output") + _convolve(spectrum, "linear") + values / 2
    heard = values.any(axis=(0, 1))
    return tonal.pack((out * (heard * _LEVELS / np.sqrt(np.square(out).sum(axis=(0, 1)) + SOFTNESS))).T)


def _spectrum(values: np.ndarray) -> np.ndarray:
    """(6, 2 * channels, time). Around the circle, a convolution mixes only the terms of one frequency."""
    _, channels, length = values.shape
    return np.asarray(_FOURIER @ values.reshape(12, channels * length)).reshape(6, 2 * channels, length)


def _convolve(spectrum: np.ndarray, layer: str) -> np.ndarray:
    """(12, channels, time)."""
    taps, weights, bias = _layer(layer)
    _, inputs, length = spectrum.shape
    stacked = np.zeros((6, taps, inputs, length), np.float32)
    for tap, lag in enumerate(range(-(taps // 2), taps // 2 + 1)):
        kept = max(length - abs(lag), 0)
        stacked[:, tap, :, max(-lag, 0) :][..., :kept] = spectrum[..., max(lag, 0) :][..., :kept]
    mixed = weights @ stacked.reshape(6, taps * inputs, length)
    mixed[0, : len(bias)] += bias
    return np.asarray(_FOURIER.T @ mixed.reshape(12, len(bias) * length)).reshape(12, len(bias), length)


@cache
def _layer(name: str) -> tuple[int, np.ndarray, np.ndarray]:
    """The taps, a matrix for each frequency, and the bias, from weights (taps, in, out, intervals)."""
    weights, bias = (fitted("frames")[f"{name}.{part}"] for part in ("weight", "bias"))
    pairs = _FOURIER.reshape(6, 2, 12)
    blocks = np.einsum("fap,tiopq,fbq->fbotai", pairs, weights[..., CIRCULANT], pairs, optimize=True)
    return len(weights), blocks.reshape(6, 2 * len(bias), -1), bias[:, None] * np.float32(12**0.5)
