"""SSM (Tralie and Bendich, 2015) and EarlyFusion (Tralie, 2017): Smith-Waterman over blocks of beats.

A block has three views: its MFCC, their self-similarity, and its chroma. SSM aligns by the second alone.
EarlyFusion merges all three first, by the mean of their kernels or by SNF over both songs' blocks.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numba import njit

from samesong.alignment.oti import transposition
from samesong.alignment.recurrence import recurrence, unpadded
from samesong.alignment.traces import MAX_BLOCKS, SMITH_WATERMAN, trace_path, trace_score
from samesong.baselines import snf
from samesong.baselines.nearest import transposed
from samesong.baselines.pairwise import HOP, Inputs, Pairwise, Reduced, View, unit
from samesong.da_tacos.featureset import Frames
from samesong.errors import InputError
from samesong.features.spans import even_edges, span_means

BEATS = 20
MFCC_FRAMES = 50
CHROMA_FRAMES = 40
KAPPA = 0.1
ROUNDS = 3
FRAME = 8 * HOP  # features are held at this resolution

_NEIGHBOURS = snf.NEIGHBOURS // 2  # in each of the two songs
_STILL = 1e-3  # MFCC that vary less than this over a block are of silence

Merge = Literal["none", "mean", "snf"]


class _Blocks(NamedTuple):
    """A row for each block. `timbre` is the Euclidean views, each with its rows' squared lengths."""

    spans: np.ndarray
    timbre: list[tuple[np.ndarray, np.ndarray]]
    chroma: np.ndarray  # (blocks, 12, frames), each of length 1
    profile: np.ndarray
    own: list[np.ndarray]  # each view's affinities within the song


class BlockMethod(Pairwise):
    tile = 24

    def __init__(self, merge: Merge) -> None:
        self._merge, self.journal = merge, f"blocks-{merge}"

    def reduce(self, inputs: Inputs) -> Reduced:
        assert inputs.mfcc
        mfcc = _pooled(inputs.mfcc)
        chroma = _pooled(inputs.chroma) if inputs.chroma and self._merge != "none" else mfcc[:, :0]
        beats = inputs.beat_times(Frames(min(mfcc, chroma, key=len), 1 / FRAME))
        if len(beats) > MAX_BLOCKS:
            raise InputError(f"SSM and EarlyFusion take at most {MAX_BLOCKS:,} beats")
        # Halves spare the memory of a large collection. Each block is centred and scaled later anyway.
        mfcc -= mfcc.sum(axis=0) / max(len(mfcc), 1)
        return beats, mfcc.astype(np.float16), (chroma / chroma.max(initial=1e-30)).astype(np.float16)

    def measure(self, rows: Sequence[Reduced], columns: Sequence[Reduced], wanted: np.ndarray) -> np.ndarray:
        found = np.zeros((1, *wanted.shape), np.float32)
        ours = {i: self._blocks(rows[i]) for i in np.flatnonzero(wanted.any(axis=1)).tolist()}
        for j in np.flatnonzero(wanted.any(axis=0)).tolist():
            theirs = self._blocks(columns[j])
            for i in np.flatnonzero(wanted[:, j]).tolist():
                if (a := ours[i]) and theirs:
                    found[0, i, j] = trace_score(self._recurrence(a, theirs), SMITH_WATERMAN)
        return found

    def view(self, query: Reduced, match: Reduced) -> View | None:
        a, b = self._blocks(query), self._blocks(match)
        if not (a and b):
            return None
        matches = self._recurrence(a, b)
        shift = None if self._merge == "none" else transposition(a.profile, b.profile)
        cells = unpadded(matches, len(a.spans), len(b.spans))
        return View(cells, trace_path(matches, SMITH_WATERMAN), a.spans, b.spans, shift)

    def _blocks(self, track: Reduced) -> _Blocks | None:
        beats, mfcc, chroma = track
        if len(beats) <= BEATS:
            return None
        spans = np.stack([beats[:-BEATS], beats[BEATS:]], axis=1)
        frames = _resampled(mfcc, spans, MFCC_FRAMES)
        frames -= frames.mean(axis=1, keepdims=True)
        heard = np.abs(frames).max(axis=(1, 2)) > _STILL
        if not heard.any():
            return None
        spans, frames = spans[heard], unit(frames[heard])
        shapes = _triangles(frames @ frames.transpose(0, 2, 1).copy())
        views = [shapes] if self._merge == "none" else [shapes, frames.reshape(len(frames), -1)]
        timbre = [(view, np.einsum("ij,ij->i", view, view)) for view in views]
        pitches = unit(_resampled(chroma, spans, CHROMA_FRAMES)).transpose(0, 2, 1).reshape(len(spans), -1)
        profile = chroma.sum(axis=0, keepdims=True, dtype=np.float32)
        blocks = _Blocks(spans, timbre, unit(pitches).reshape(len(spans), -1, CHROMA_FRAMES), profile, [])
        if self._merge == "snf":
            own = (np.maximum(one, one.T) for one in _distances(blocks, blocks))
            blocks.own.extend(snf.affinity(one, _NEIGHBOURS) for one in own)
        return blocks

    def _recurrence(self, a: _Blocks, b: _Blocks) -> np.ndarray:
        distances = _distances(a, b)
        if self._merge == "none":
            (one,) = distances
            one += one.mean() / 16 + 1e-9  # the order stays, and the reciprocals stay within range
            closeness = np.reciprocal(one, out=one)
        else:
            kernels = [snf.cross_affinity(one, _NEIGHBOURS) for one in distances]
            closeness = (
                kernels[0] + kernels[1] + kernels[2] if self._merge == "mean" else _fused(a, b, kernels)
            )
        return np.asarray(recurrence(closeness, KAPPA))


def _pooled(frames: Frames) -> np.ndarray:
    return span_means(frames.values, even_edges(len(frames.values), frames.rate, FRAME))


def _resampled(values: np.ndarray, spans: np.ndarray, frames: int) -> np.ndarray:
    return span_means(values, np.linspace(spans[:, 0], spans[:, 1], frames + 1, axis=1) / FRAME)


def _distances(a: _Blocks, b: _Blocks) -> list[np.ndarray]:
    """Between every two blocks, in each view: Euclidean for timbre, and cosine for chroma."""
    distances = []
    for (ours, our_squares), (theirs, their_squares) in zip(a.timbre, b.timbre, strict=True):
        distances.append(ours @ theirs.T)
        _euclidean(distances[-1], our_squares, their_squares)
    if a.chroma.size:
        moved = np.roll(b.chroma, transposition(a.profile, b.profile), axis=1)
        cosines = a.chroma.reshape(len(a.chroma), -1) @ moved.reshape(len(moved), -1).T
        distances.append(np.abs(np.subtract(1, cosines, out=cosines), out=cosines))
    return distances


def _fused(a: _Blocks, b: _Blocks, kernels: list[np.ndarray]) -> np.ndarray:
    """The part of the fused joint matrix that lies between the songs, both ways."""
    n, both = len(a.spans), len(a.spans) + len(b.spans)
    views = snf.make_views(len(kernels), both)
    for view, ours, theirs, between in zip(views[:, :both, :both], a.own, b.own, kernels, strict=True):
        view[:n, :n], view[n:, n:], view[:n, n:], view[n:, :n] = ours, theirs, between, transposed(between)
    fused = snf.fuse_views(views, both, ROUNDS)
    return np.asarray(fused[:n, n:] + transposed(fused[n:, :n].copy()))


@njit(nogil=True, cache=True, fastmath={"nnan", "nsz"})
def _euclidean(products: np.ndarray, row_squares: np.ndarray, column_squares: np.ndarray) -> None:
    for i in range(len(products)):
        row, square = products[i], row_squares[i]
        for j in range(len(row)):
            row[j] = np.sqrt(max(square + column_squares[j] - np.float32(2) * row[j], np.float32(0)))


@njit(nogil=True, cache=True, fastmath={"nnan", "nsz"})
def _triangles(products: np.ndarray) -> np.ndarray:
    """The distances between every two frames of each block, from their (blocks, frames, frames) products."""
    blocks, frames, _ = products.shape
    shapes = np.empty((blocks, frames * (frames - 1) // 2), np.float32)
    for block in range(blocks):
        own, at = products[block], 0
        squares = np.diag(own).copy()
        _euclidean(own, squares, squares)
        for i in range(frames):
            for j in range(i):
                shapes[block, at] = own[i, j]
                at += 1
    return shapes
