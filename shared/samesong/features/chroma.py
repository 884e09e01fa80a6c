"""Tuning, and the chroma of harmony, melody and bass, from constant-Q magnitudes."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from samesong.features.cqt import BINS, BINS_PER_OCTAVE

# Semitones above C1.
_HARMONY = (24, 72)
_MELODY = (26, 60)
_BASS = (6, 30)

_ENVELOPE_BINS = 25
_HELD_FRAMES = 21  # a sound that lasts this long is taken for accompaniment
_HARMONICS = 8
_CHUNK = 1024  # frames; keeps the work in cache


def moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    """The centred mean of an odd number of rows, or of those that there are at the ends."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]), values.dtype)
    np.cumsum(values, axis=0, out=sums[1:])
    rows = np.arange(len(values))
    first, last = np.maximum(rows - width // 2, 0), np.minimum(rows + width // 2 + 1, len(values))
    counts = (last - first).astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1))
    return np.asarray((sums[last] - sums[first]) / counts)


def tuning(magnitudes: np.ndarray) -> float:
    """How sharp the recording is, in bins: -1.5 to 1.5."""
    sample = magnitudes[:: max(3, len(magnitudes) // 4096)]
    strength = _partials(sample, magnitudes.max())[:, 54:216].sum(axis=0).reshape(-1, 3).sum(axis=0)
    return float(np.angle(strength @ np.exp(2j * np.pi * np.arange(3) / 3)) * 3 / (2 * np.pi))


def retune(magnitudes: np.ndarray) -> None:
    """Shift the magnitudes, in place, so that semitones fall on every third bin."""
    whole, fraction = divmod(tuning(magnitudes), 1)
    first = 2 + int(whole)
    for rows in _chunks(len(magnitudes)):
        padded = np.pad(magnitudes[rows], ((0, 0), (2, 2)))
        np.multiply(padded[:, first : first + BINS], 1 - fraction, out=magnitudes[rows])
        magnitudes[rows] += fraction * padded[:, first + 1 : first + 1 + BINS]


def band_chroma(magnitudes: np.ndarray) -> np.ndarray:
    """(frames, 3, 12): harmony, melody and bass, from tuned magnitudes."""
    peak = magnitudes.max()
    chroma = np.empty((len(magnitudes), 3, 12), np.float32)
    for rows in _chunks(len(magnitudes)):
        first = max(0, rows.start - _HELD_FRAMES)
        own = slice(rows.start - first, rows.stop - first)
        partials = _partials(magnitudes[first : rows.stop + _HELD_FRAMES], peak)
        notes = partials[own] @ _semitones(0.5)
        chroma[rows, 0] = notes @ _octaves(*_HARMONY)
        chroma[rows, 1] = _melody(partials)[own]
        chroma[rows, 2] = (notes * notes) @ _octaves(*_BASS)
    return chroma


def _chunks(frames: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, frames, _CHUNK))


def _partials(magnitudes: np.ndarray, peak: float) -> np.ndarray:
    """What stands out from the spectral envelope, on a compressed scale."""
    return np.asarray(np.maximum(np.log(1 + magnitudes * np.float32(100 / peak)) @ _sharpening(), 0))


def _melody(partials: np.ndarray) -> np.ndarray:
    """Favours the pitch with the strongest harmonics among the sounds that move."""
    moving = np.maximum(partials - 0.7 * moving_mean(partials, _HELD_FRAMES), 0)
    salience = moving @ _harmonic_sums()
    strongest = salience.max(axis=1, keepdims=True) + np.float32(1e-6)
    squared = np.square(np.maximum(salience / strongest, 1e-3))
    bins = slice(3 * _MELODY[0], 3 * _MELODY[1])
    return np.asarray((squared * squared * squared) @ (_semitones(1.0)[bins] @ _octaves(0, 84)) * strongest)


@cache
def _sharpening() -> np.ndarray:
    identity = np.eye(BINS, dtype=np.float32)
    return np.ascontiguousarray((identity - moving_mean(identity, _ENVELOPE_BINS)).T)


@cache
def _harmonic_sums() -> np.ndarray:
    sums = sum(
        0.95 ** (harmonic - 1) * np.eye(BINS, k=-round(BINS_PER_OCTAVE * np.log2(harmonic)))
        for harmonic in range(1, _HARMONICS + 1)
    )
    return np.asarray(sums, np.float32)[:, 3 * _MELODY[0] : 3 * _MELODY[1]].copy()


@cache
def _semitones(side: float) -> np.ndarray:
    """(252, 84): each semitone's own bin, and its two neighbours by `side`."""
    return (np.eye(BINS) + side * (np.eye(BINS, k=1) + np.eye(BINS, k=-1)))[:, ::3].astype(np.float32)


@cache
def _octaves(low: int, high: int) -> np.ndarray:
    """(84, 12): folds a range of semitones into pitch classes."""
    notes = np.arange(BINS // 3)[:, None]
    return np.asarray((notes % 12 == np.arange(12)) & (low <= notes) & (notes < high), np.float32)
