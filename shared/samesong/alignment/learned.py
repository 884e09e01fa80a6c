"""Learned frames: what performances of one song have in common, computed from the stored tonal frames.

A small network convolves over time and around the circle of pitch classes, so transposing its input
transposes its output. That has the layout of tonal frames, and the same kernels align it.
`python -m training.verifier` trains it, on rendered MIDI alone.
"""

from functools import cache

import numpy as np

from samesong.features import tonal
from samesong.features.fitted import fitted

INPUT_SCALE = 0.25
SOFTNESS = 12  # added to a frame's squared norm: a doubtful frame stays short, and so counts less
CIRCULANT = (np.arange(12)[:, None] - np.arange(12)) % 12

_LEVELS = 20  # quantisation steps to one unit


def learned_frames(frames: np.ndarray) -> np.ndarray:
    """From packed frames to as many packed frames. Silence stays silent."""
    values = tonal.unpack(frames).reshape(len(frames), tonal.VALUES) * np.float32(INPUT_SCALE)
    gate, hidden = np.hsplit(_convolve(values, "gated"), 2)
    hidden = hidden * np.maximum(gate, 0)
    hidden += np.maximum(_convolve(hidden, "residual"), 0)
    out = _convolve(hidden, "output") + _convolve(values, "linear") + values / 2
    heard = values.any(axis=1, keepdims=True)
    return tonal.pack(out * (heard * _LEVELS / np.sqrt(np.square(out).sum(axis=1, keepdims=True) + SOFTNESS)))


def _convolve(values: np.ndarray, layer: str) -> np.ndarray:
    taps, bias = _layer(layer)
    out = values @ taps[len(taps) // 2] + bias
    for lag in range(1, len(taps) // 2 + 1):
        out[lag:] += values[:-lag] @ taps[len(taps) // 2 - lag]
        out[:-lag] += values[lag:] @ taps[len(taps) // 2 + lag]
    return np.asarray(out)


@cache
def _layer(name: str) -> tuple[np.ndarray, np.ndarray]:
    """A matrix for each tap in time, from weights of the shape (taps, inputs, outputs, intervals)."""
    weights, bias = (fitted("frames")[f"{name}.{part}"] for part in ("weight", "bias"))
    taps = weights[..., CIRCULANT].transpose(0, 1, 3, 2, 4).reshape(len(weights), 12 * weights.shape[1], -1)
    return taps, bias.repeat(12)
