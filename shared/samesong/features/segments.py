"""Segment embeddings for the shortlist: a trained network's vector for each half minute of a track.

A vector is 127 values of unit length, the same in every key, and one more for hubness. A stored vector ends
in minus its hubness and a query's in a constant, so their inner product is the cosine less that hubness.
Silence is cut out. `python -m training` makes the network: see docs/training.md.
"""

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np

from samesong._util.parallel import shared_map
from samesong.features import tonal

if TYPE_CHECKING:
    from samesong.features.network import Network

DIMENSIONS = 128
LENGTH = 72  # samples in a window, which at tempo 1 are tonal frames: 33 s
HOP = 26  # tonal frames: 12 s
FRAME_RATE = tonal.FRAME_RATE / HOP
QUERY_TEMPI = (0.67, 0.82, 1.0, 1.22, 1.5)

_QUERY_WINDOWS = (12, 24, 33, 24, 12)  # the most at each tempo, for each _QUERY_SPAN
_QUERY_SPAN = 650  # tonal frames: 5 minutes
_QUERY_HOP = 4  # tonal frames, at least
_INSET = 0.3  # of a window: how near its centre comes to an end of the track
_BATCH = 28  # windows, which a thread takes at a time
_SCALE = 280  # a unit vector's values, as int8


def embed(frames: np.ndarray) -> np.ndarray:
    """The vectors (segments, DIMENSIONS) to store for packed tonal frames."""
    values = _heard(frames)
    return _encode_all(values, _positions(len(values), 1.0, HOP))


def embed_query(frames: np.ndarray, *, sparse: bool = False) -> np.ndarray:
    """The vectors to search with, at each of QUERY_TEMPI in turn. A short track's windows lie closer.

    `sparse` takes a third as many.
    """
    values = _heard(frames)
    span = min(len(values), _QUERY_SPAN) * (3 if sparse else 1)
    positions = [
        _positions(len(values), tempo, max(span / most, _QUERY_HOP))
        for tempo, most in zip(QUERY_TEMPI, _QUERY_WINDOWS, strict=True)
    ]
    vectors = _encode_all(values, np.concatenate(positions))
    vectors[:, -1] = 1
    return vectors


def derive(data: bytes) -> bytes:
    """The stored vectors, from stored tonal frames."""
    vectors = embed(tonal.Tonal.from_bytes(data).frames)
    return np.asarray(np.clip(np.rint(vectors * _SCALE), -127, 127), np.int8).tobytes()


def from_bytes(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.int8).reshape(-1, DIMENSIONS) * np.float32(1 / _SCALE)


def _heard(frames: np.ndarray) -> np.ndarray:
    values = tonal.unpack(frames).reshape(-1, tonal.VALUES)
    return np.asarray(values[values.any(axis=1)])


def _positions(frames: int, tempo: float, hop: float) -> np.ndarray:
    """(windows, LENGTH): the frame at each sample of windows that are spread evenly, about `hop` apart."""
    span = max(frames - 2 * _INSET * LENGTH * tempo, 0)
    count = int(span / hop) + 1
    centres = (frames - 1) / 2 + (np.linspace(-span / 2, span / 2, count) if count > 1 else np.zeros(1))
    return np.asarray(centres[:, None] + tempo * (np.arange(LENGTH) - (LENGTH - 1) / 2))


def sampled(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """A window for each row of `positions`: LENGTH places among unpacked frames."""
    padded = np.zeros((len(values) + 3, tonal.VALUES), np.float32)  # silence lies beyond both ends
    padded[1:-2] = values.reshape(-1, tonal.VALUES)
    fraction, whole = np.modf(np.clip(positions + 1, 0, len(values) + 1))
    before, after = padded[whole.astype(int)], padded[whole.astype(int) + 1]
    return np.asarray(before + (after - before) * fraction.astype(np.float32)[..., None])


def encode(*windows: np.ndarray) -> np.ndarray:
    """A vector for each window."""
    return np.asarray(_network().run(None, {"windows": np.concatenate(windows)})[0])


def _encode_all(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    batches = [positions[first : first + _BATCH] for first in range(0, len(positions), _BATCH)]
    return np.concatenate(shared_map(lambda batch: encode(sampled(values, batch)), batches))


@cache
def _network() -> "Network":
    from samesong.features.network import open_network  # a search by text has no need of it

    return open_network(files("samesong.features").joinpath("data/encoder.onnx").read_bytes())
