"""The constant-Q transform that every descriptor is made from.

252 bins from C1, three a semitone, every 1,024 samples at 11,025 Hz. Each octave is the same bank of
36 Hann-windowed filters, run on the signal at half the rate of the octave above.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

SAMPLE_RATE = 11025
HOP = 1024
FRAME_RATE = SAMPLE_RATE / HOP
BINS_PER_OCTAVE = 36
OCTAVES = 7
BINS = BINS_PER_OCTAVE * OCTAVES
LOWEST_HZ = 440 * 2 ** (-45 / 12)

_MARGIN = 12  # frames; over half of the longest filter
_BLOCK = 768  # frames transformed at once


class Spectrogram(NamedTuple):
    """Each is (frames, 252). Frame t of `magnitudes` is centred on sample t * HOP.

    The high filters are too short to span the hop, so what they see depends on where the frames fall.
    `steady` does not: it is the RMS of each frame and of one half a hop later.
    """

    magnitudes: np.ndarray
    steady: np.ndarray


def constant_q(blocks: Iterable[np.ndarray]) -> Spectrogram:
    """Transform a signal that arrives in blocks of any size."""
    span = (_BLOCK + 2 * _MARGIN) * HOP
    margin = np.zeros(_MARGIN * HOP, np.float32)
    pending, grown = (
        [margin],
        (bytearray(), bytearray()),
    )  # these grow in place, where joining parts would copy

    def extend(samples: np.ndarray, frames: int) -> None:
        for buffer, part in zip(grown, _transform(samples, frames), strict=True):
            buffer += part.data

    for block in blocks:
        pending.append(block)
        if sum(map(len, pending)) >= span:
            samples = np.concatenate(pending)
            while len(samples) >= span:
                extend(samples[:span], _BLOCK)
                samples = samples[_BLOCK * HOP :]
            pending = [samples]
    frames = sum(map(len, pending)) // HOP - _MARGIN + 1
    extend(np.concatenate([*pending, margin]), frames)
    return Spectrogram(*(np.frombuffer(buffer, np.float32).reshape(-1, BINS) for buffer in grown))


def _transform(samples: np.ndarray, frames: int) -> np.ndarray:
    even, odd = _filters()
    half = len(even)
    magnitudes = np.empty((2, frames, OCTAVES, BINS_PER_OCTAVE), np.float32)
    for down in range(OCTAVES):
        if down:
            samples = soxr.resample(samples, 2, 1, quality="MQ")
        hop = HOP >> down
        windows = sliding_window_view(samples[_MARGIN * hop - half + 1 :], 2 * half - 1)[:: hop // 2][
            : 2 * frames
        ]
        # The filters are symmetric about their centres, which halves the products.
        after, before = windows[:, half - 1 :], windows[:, half - 1 :: -1]
        real, imaginary = (after + before) @ even, (after - before) @ odd
        power = (real * real + imaginary * imaginary) * np.float32(2**down)
        magnitudes[:, :, -1 - down] = np.sqrt([power[::2], (power[::2] + power[1::2]) / 2])
    return magnitudes.reshape(2, frames, BINS)


@cache
def _filters() -> tuple[np.ndarray, np.ndarray]:
    """The right halves (taps, 36) of the top octave's cosine and sine filters."""
    hertz = LOWEST_HZ * 2 ** (OCTAVES - 1 + np.arange(BINS_PER_OCTAVE) / BINS_PER_OCTAVE)
    ratio = 2 ** (2 / BINS_PER_OCTAVE)
    lengths = (ratio + 1) / (ratio - 1) * SAMPLE_RATE / hertz
    taps = np.arange(int(lengths[0] / 2) + 1)[:, None]
    window = np.where(taps < lengths / 2, np.cos(np.pi * taps / lengths) ** 2, 0)
    window[0] /= 2  # the centre tap is in both halves
    window *= np.sqrt(lengths) / (2 * window.sum(axis=0))
    phase = 2 * np.pi * taps * hertz / SAMPLE_RATE
    return (window * np.cos(phase)).astype(np.float32), (window * np.sin(phase)).astype(np.float32)
