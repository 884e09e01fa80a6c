"""A song as blocks of 20 beats, and the distances between blocks in each view.

A block has three views: the self-similarity of its MFCC, those MFCC, and its chroma. Each value is rounded
to 7 bits, which moves a distance by about 0.1%, and makes the matrix products four times as quick.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from samesong.features.spans import span_means
from samesong.features.vectors import unit
from samesong.research.baselines.oti import transposition
from samesong.research.baselines.pairwise import HOP
from samesong.research.baselines.products import LEVELS, as_panels, as_words, products

BEATS = 20
MFCC_FRAMES = 50
CHROMA_FRAMES = 40  # whole words of four
FRAME = 8 * HOP  # the seconds of a frame of the features that blocks are cut from

_STILL = 1e-3  # MFCC that vary less than this over a block are of silence


@dataclass
class Blocks:
    """`views` are (blocks, values) bytes. Without chroma there is only the first."""

    spans: np.ndarray  # (blocks, 2) seconds
    views: list[np.ndarray]
    profile: np.ndarray  # the sum of the chroma

    @cached_property
    def squares(self) -> list[np.ndarray]:
        return [_squares(view) for view in self.views]

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """The chroma has two octaves, so that any key is a slice."""
        return [as_words(np.tile(view, 2) if at == 2 else view) for at, view in enumerate(self.views)]

    @cached_property
    def columns(self) -> list[np.ndarray]:
        return [as_panels(as_words(view)) for view in self.views]


def cut(beats: np.ndarray, mfcc: np.ndarray, chroma: np.ndarray) -> Blocks | None:
    """The blocks that hold sound, if there are any."""
    spans = np.stack([beats[:-BEATS], beats[BEATS:]], axis=1)
    shapes, timbre, heard = _timbre(_resampled(mfcc, spans, MFCC_FRAMES))
    views = [shapes, timbre, _pitches(_resampled(chroma, spans, CHROMA_FRAMES))] if chroma.size else [shapes]
    profile = chroma.sum(axis=0, keepdims=True, dtype=np.float32)
    return Blocks(spans[heard], [view[heard] for view in views], profile) if heard.any() else None


def distances(a: Blocks, b: Blocks) -> list[np.ndarray]:
    """For each view: Euclidean for the first two, and cosine for chroma, with `b` in the key of `a`."""
    found = []
    for view, (ours, theirs) in enumerate(zip(a.squares, b.squares, strict=True)):
        first = transposition(a.profile, b.profile) * CHROMA_FRAMES // 4 if view == 2 else 0
        sums = products(a.rows[view], len(ours), first, b.columns[view])
        found.append((_cosine if view == 2 else _euclidean)(sums, ours, theirs))
    return found


def _resampled(values: np.ndarray, spans: np.ndarray, frames: int) -> np.ndarray:
    return span_means(values, np.linspace(spans[:, 0], spans[:, 1], frames + 1, axis=1) / FRAME)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _timbre(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distances between each block's centred unit frames, those frames, and whether it holds sound."""
    count, frames, bins = blocks.shape
    shapes = np.empty((count, frames * (frames - 1) // 2), np.uint8)
    timbre, heard = np.empty((count, bins * frames), np.uint8), np.empty(count, np.bool_)
    own, half = np.zeros((bins, 64), np.float32), np.float32(0.5)  # padded to whole vectors
    sums, codes = np.empty(64, np.float32), np.empty(64, np.uint8)
    for block in range(count):
        sums[:] = 0
        for k in range(bins):
            mean = blocks[block, :, k].mean()
            for t in range(frames):
                own[k, t] = blocks[block, t, k] - mean
                sums[t] += own[k, t] * own[k, t]
        heard[block] = sums.max() > _STILL**2
        for k in range(bins):
            for t in range(frames):
                own[k, t] /= np.sqrt(sums[t]) + np.float32(1e-20)
                timbre[block, k * frames + t] = (own[k, t] + np.float32(1)) * np.float32(LEVELS / 2) + half
        for i in range(1, frames):
            sums[:] = 0
            for k in range(bins):
                value = own[k, i]
                for t in range(64):
                    sums[t] += (own[k, t] - value) * (own[k, t] - value)
            for t in range(64):
                codes[t] = np.int32(np.sqrt(sums[t]) * np.float32(LEVELS / 2) + half)
            row = shapes[block, i * (i - 1) // 2 :]
            for t in range(i):
                row[t] = codes[t]
    return shapes, timbre, heard


def _pitches(blocks: np.ndarray) -> np.ndarray:
    """Unit frames, a pitch at a time."""
    frames = np.rint(unit(np.maximum(blocks, 0)) * LEVELS).astype(np.uint8)
    return np.asarray(frames.transpose(0, 2, 1).reshape(len(blocks), -1))


@njit(nogil=True, cache=True)
def _squares(view: np.ndarray) -> np.ndarray:
    squares = np.empty(len(view), np.float32)
    for i in range(len(view)):
        total = np.int32(0)
        for k in range(view.shape[1]):
            total += np.int32(view[i, k]) * np.int32(view[i, k])
        squares[i] = total
    return squares


@njit(nogil=True, cache=True, fastmath={"nnan", "nsz"})
def _euclidean(sums: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    found = np.empty((len(ours), len(theirs)), np.float32)
    for i in range(len(ours)):
        square = ours[i]
        for j in range(len(theirs)):
            found[i, j] = np.sqrt(max((square - sums[i, j]) + (theirs[j] - sums[i, j]), np.float32(0)))
    return found


@njit(nogil=True, cache=True, fastmath={"nnan", "nsz"}, error_model="numpy")
def _cosine(sums: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    found, one = np.empty((len(ours), len(theirs)), np.float32), np.float32(1)
    scales = one / np.sqrt(np.maximum(theirs, one))
    for i in range(len(ours)):
        scale = one / np.sqrt(max(ours[i], one))
        for j in range(len(theirs)):
            found[i, j] = abs(one - sums[i, j] * scale * scales[j])
    return found
