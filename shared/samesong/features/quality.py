"""The quality set: what a file's sound says of how faithful a copy it is, whatever its container."""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from samesong.audio.downmix import is_inverted
from samesong.features import chroma, cqt
from samesong.features.soundness import QUALITY_LAYOUT

ONE_SIDE_SILENT = 0.5  # `Quality.channels` of such a stereo pair

_MAX_EXCERPTS = 256
_EXCERPT_SECONDS = 0.05  # rounded to a power of two of samples
_BAND = 4  # bins of the spectrum, which makes about 80 Hz
_RANGE = 80  # dB below the loudest band, where sound ends
_FLOOR = -118  # dB; just above the rounding noise of 16 bits
_CLIFF, _CLIFF_BANDS = 25, 8  # only a filter falls so many dB within so few bands
_LOWEST_CLIFF = 3000  # Hz; below it, so does a tune without overtones
_HOLE = 15  # dB
_HOLES_BELOW = 15_000  # Hz; above it, even good encoders leave them
_HISS = (4500, 6500)  # Hz
_SILENT = 3e-4  # of the strongest channel's power
_MAX_CHANNELS = 3  # left, right and centre give the spectrum


class Quality(NamedTuple):
    low: float  # Hz, where the sound begins
    high: float  # Hz, where it ends
    nyquist: float  # Hz, where it would have to end
    holes: float  # the share of the spectrogram that drops out, as where a lossy codec ran out of bits
    clipped: float  # the share of the samples
    tuning: float  # cents from A = 440 Hz: -50 to 50
    channels: float  # that differ; half less for a stereo pair with one side silent or inverted
    contrast: float  # dB between loud and quiet moments in the treble, which hiss fills; 0 without treble
    shelf: bool  # the sound ends at a steep lowpass filter, such as an encoder's
    lost: bool  # audio is missing from the file

    def to_bytes(self) -> bytes:
        return QUALITY_LAYOUT.pack(*self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*QUALITY_LAYOUT.unpack(data))


class Excerpts:
    """Short excerpts, evenly spread over a signal whose length is not known beforehand."""

    def __init__(self) -> None:
        self._held: list[tuple[int, np.ndarray]] = []
        self._stride = 1  # excerpts; it doubles whenever too many are held
        self._seen = 0

    def add(self, rate: int, channels: np.ndarray) -> None:
        size = 1 << int(np.clip(np.round(np.log2(rate * _EXCERPT_SECONDS)), 8, 13))
        count = len(channels) // size
        starts = range(-self._seen % self._stride * size, count * size, self._stride * size)
        self._held += [(rate, channels[start : start + size].T.copy()) for start in starts]
        self._seen += count
        while len(self._held) > _MAX_EXCERPTS:
            self._held, self._stride = self._held[::2], 2 * self._stride

    def stacked(self) -> tuple[int, np.ndarray]:
        """The commonest rate, and its (excerpts, channels, samples)."""
        kinds = Counter((rate, one.shape) for rate, one in self._held)
        kind = max(kinds, key=kinds.__getitem__)
        return kind[0], np.stack([one for rate, one in self._held if (rate, one.shape) == kind])


def measure(excerpts: Excerpts, magnitudes: np.ndarray, *, lost: bool) -> Quality:
    """`magnitudes` is the constant-Q spectrogram of the same audio, not yet retuned."""
    rate, samples = excerpts.stacked()
    size = samples.shape[2]
    window = np.kaiser(size, 12).astype(np.float32)
    spectra = np.fft.rfft(samples[:, :_MAX_CHANNELS] * (window / window.sum()))[..., 1:]
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    levels = 10 * np.log10(power.reshape(len(power), -1, _BAND).mean(axis=2) + 1e-16)
    loud = levels.max(axis=1)
    levels = levels[loud >= _quantile(loud, 0.9) - 40]
    hertz = _BAND * rate / size
    top, shelf = _top_band(_quantile(levels, 0.9), hertz)
    levels = np.maximum(levels, _FLOOR)  # so that a file and its decoding to 16 bits measure the same
    coded = min(top, _HOLES_BELOW / hertz)
    hiss = slice(*(round(edge / hertz) for edge in _HISS))
    frames = magnitudes[:: len(magnitudes) // 512 + 1]
    return Quality(
        low=_lowest_hertz(frames),
        high=top * hertz,
        nyquist=rate / 2,
        holes=_holes(levels[:, round(0.3 * coded) : round(0.95 * coded)]),
        clipped=_clipped(samples),
        tuning=chroma.tuning(frames) * 100 / 3 if frames.any() else 0,
        channels=_channels(samples),
        contrast=_contrast(levels[:, hiss]) if top >= hiss.stop else 0,
        shelf=shelf,
        lost=lost,
    )


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Along the first axis."""
    return np.asarray(np.sort(values, axis=0)[int(share * len(values))])


def _running_median(values: np.ndarray, width: int) -> np.ndarray:
    windows = sliding_window_view(np.pad(values, width // 2, "edge"), width)
    return np.asarray(np.sort(windows)[:, width // 2])


def _top_band(spectrum: np.ndarray, hertz: float) -> tuple[int, bool]:
    """The number of bands up to a lowpass filter's cliff, or else to where the sound fades out; and which."""
    smooth = _running_median(spectrum, 7)  # without whistles
    top = np.flatnonzero(smooth >= min(max(spectrum.max() - _RANGE, _FLOOR), smooth.max()))[-1] + 1
    # Clipping spreads noise above the cliff.
    above = np.maximum.accumulate(smooth[::-1])[::-1]
    cliffs = np.flatnonzero(smooth[:-_CLIFF_BANDS] - above[_CLIFF_BANDS:] > _CLIFF)
    cliffs = cliffs[cliffs * hertz > _LOWEST_CLIFF]
    if len(cliffs):
        top = min(top, np.argmax(above < smooth[cliffs[0]] - _CLIFF))
    return int(top), len(cliffs) > 0


def _lowest_hertz(magnitudes: np.ndarray) -> float:
    """The frequency below which a hundredth of the power lies."""
    power = np.cumsum(np.square(magnitudes).sum(axis=0))
    return float(cqt.LOWEST_HZ * 2 ** (np.searchsorted(power, 0.01 * power[-1]) / cqt.BINS_PER_OCTAVE))


def _holes(levels: np.ndarray) -> float:
    """The share of (excerpts, bands) levels far below what their band and their moment lead one to expect."""
    if levels.size == 0:
        return 0.0
    relative = levels - _quantile(levels, 0.75)
    return float(np.mean(relative < _quantile(relative.T, 0.75)[:, None] - _HOLE))


def _contrast(levels: np.ndarray) -> float:
    moments = _quantile(levels.T, 0.75)  # unmoved by holes
    return float(_quantile(moments, 0.9) - _quantile(moments, 0.1))


def _clipped(samples: np.ndarray) -> float:
    """The share of samples in flat tops."""
    top = np.abs(samples) >= 0.999 * np.abs(samples).max()
    return float(np.mean(top[..., 1:] & top[..., :-1] & (samples[..., 1:] == samples[..., :-1])))


def _channels(samples: np.ndarray) -> float:
    rows = samples[..., ::4].swapaxes(0, 1).reshape(samples.shape[1], -1).astype(np.float64)
    covariance = rows @ rows.T
    powers = np.diag(covariance)
    miswired = len(rows) == 2 and (powers.min() < _SILENT * powers.max() or is_inverted(covariance))
    strengths = np.linalg.eigvalsh(covariance)
    return float(np.sum(strengths > _SILENT * strengths.max()) - miswired / 2)
