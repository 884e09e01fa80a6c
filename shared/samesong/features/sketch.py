"""The sketch: tonal frames at a third of their rate and one bit a value, small enough for a shard to hold.

A frame is three little-endian int16, whose bit band * 12 + pitch class says that the pitch stands out.
Silence is cut out. Stored, the frames follow a float32: the mean log score against unrelated music.
"""

import numpy as np

from samesong.features import tonal

POOL = 3  # tonal frames
FRAME_RATE = tonal.FRAME_RATE / POOL
WORDS = 3

_PROMINENT = 0.5  # in the tonal frames' steps; about a third of the values are above it
_ROTATIONS = np.array(
    [np.roll(np.arange(tonal.VALUES).reshape(-1, 12), key, axis=1).ravel() for key in range(12)]
)


def in_every_key(frames: np.ndarray) -> np.ndarray:
    """(12, time, 3) int16: the sketch of packed tonal frames, transposed upwards by 0 to 11 semitones."""
    values = tonal.unpack(frames[: len(frames) // POOL * POOL]).reshape(-1, POOL, tonal.VALUES)
    bits = values.sum(axis=1) > POOL * _PROMINENT
    moved = bits[bits.any(axis=1)][:, _ROTATIONS].transpose(1, 0, 2)
    return np.packbits(moved.ravel(), bitorder="little").view("<i2").reshape(12, -1, WORDS)


def to_bytes(frames: np.ndarray, null: float) -> bytes:
    return np.array(null, "<f4").tobytes() + frames.tobytes()


def from_bytes(data: bytes) -> tuple[np.ndarray, float]:
    return np.frombuffer(data, "<i2", offset=4).reshape(-1, WORDS), float(np.frombuffer(data, "<f4", 1)[0])
