"""The frames that alignment reads: CREMA, harmony, melody and bass, at 4 bits a value.

Stored, a frame is 24 bytes. Value v of its 48 (band * 12 + pitch class) is the low half of byte v, or
the high half of byte v - 24, as 8 plus an integer from -7 to 7. A silent frame is all zeros.
"""

import struct
from typing import NamedTuple

import numpy as np

from samesong.errors import InputError
from samesong.features import cqt
from samesong.features.chroma import moving_mean
from samesong.features.vectors import unit

CHORDS, HARMONY, MELODY, BASS = range(4)
BANDS = 4
VALUES = BANDS * 12
FRAME_BYTES = VALUES // 2
POOL = 5  # constant-Q frames
FRAME_RATE = cqt.FRAME_RATE / POOL

_WEIGHTS = np.array([1, 1, 1, 0.7], np.float32)[:, None]
_LEVELS = 11  # quantisation steps to one unit
BAND_NORMS = _WEIGHTS * _LEVELS  # the length of each band in a stored frame
_TREND_FRAMES = 33  # 15 s
_QUIET = 10 ** (-50 / 20)  # of the loud frames' level
_NOISE_FLOOR = 3e-4  # about -95 dB of full scale for a sine
_MIN_AUDIBLE_SECONDS = 2.5
_HEADER = struct.Struct("<f")

# The typical size of each band's Fourier coefficients across pitch, in rendered MIDI and free music.
# Dividing by their roots plays down the circle of fifths, on which most songs look alike.
_SPECTRUM = np.array(
    [
        [1, 0.32, 0.67, 1.29, 1.08, 1.56, 0.61],
        [1, 0.60, 1.03, 1.14, 0.83, 1.54, 0.61],
        [1, 0.90, 1.00, 1.06, 0.93, 1.36, 0.83],
        [1, 1.01, 1.17, 1.04, 0.92, 1.15, 0.81],
    ]
)


class Tonal(NamedTuple):
    """`frames` is (time, 24) bytes. `null` is the track's mean log score against unrelated music."""

    frames: np.ndarray
    null: float

    def to_bytes(self) -> bytes:
        return _HEADER.pack(self.null) + self.frames.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tonal":
        frames = np.frombuffer(data, np.uint8, offset=_HEADER.size).reshape(-1, FRAME_BYTES)
        return cls(frames, _HEADER.unpack_from(data)[0])


def audible_frames(magnitudes: np.ndarray) -> np.ndarray:
    """Which constant-Q frames hold sound. Raises `InputError` if hardly any do."""
    level = magnitudes.max(axis=1)
    audible = level > _NOISE_FLOOR
    if audible.any():
        audible &= level > _QUIET * np.percentile(level[audible], 90)
    check_audible(audible)
    return np.asarray(audible)


def check_audible(audible: np.ndarray) -> None:
    if audible.sum() < _MIN_AUDIBLE_SECONDS * cqt.FRAME_RATE:
        raise InputError("the audio is silent, or nearly so")


def tonal_frames(bands: np.ndarray, audible: np.ndarray) -> np.ndarray:
    """Pool, normalise and pack (time, 4, 12) chroma at the constant-Q frame rate."""
    length = len(bands) // POOL * POOL
    heard = audible[:length].reshape(-1, POOL).mean(axis=1) > 0.5
    pooled = bands[:length].reshape(-1, POOL, BANDS, 12).mean(axis=1)[heard]
    centred = pooled - pooled.mean(axis=2, keepdims=True)
    frames = unit(np.fft.irfft(np.fft.rfft(centred) / np.sqrt(_SPECTRUM), 12))
    values = np.zeros((len(heard), BANDS, 12))
    values[heard] = unit(frames - 0.5 * moving_mean(frames, _TREND_FRAMES)) * _WEIGHTS * _LEVELS
    return pack(values)


def nearest_shift(semitones: int) -> int:
    """The same change of key, from -5 to 6."""
    return (semitones + 5) % 12 - 5


def pack(values: np.ndarray) -> np.ndarray:
    halves = (np.clip(np.rint(values), -7, 7) + 8).astype(np.uint8).reshape(-1, 2, FRAME_BYTES)
    return np.asarray(halves[:, 0] | halves[:, 1] << 4)


def unpack(frames: np.ndarray) -> np.ndarray:
    """(time, 4, 12) float32, from -7 to 7."""
    return np.hstack([frames & 15, frames >> 4]).reshape(-1, BANDS, 12).astype(np.float32) - 8
