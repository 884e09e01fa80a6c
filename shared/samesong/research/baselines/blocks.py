"""SSM (Tralie and Bendich, 2015) and EarlyFusion (Tralie, 2017): Smith-Waterman over blocks of beats.

SSM aligns by the blocks' self-similarity alone. EarlyFusion first merges that with their MFCC and chroma, by
the mean of the three kernels or by SNF over both songs' blocks.

Blocks match only where both songs' beats were tracked at one metrical level. So Tralie takes the best over
three tempo priors. Stored features hold one set of beats, so EarlyFusion takes the better of those and a
fixed grid.
"""

from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import Literal, NamedTuple

import numpy as np

from samesong.alignment.simd import transposed
from samesong.da_tacos.featureset import Frames
from samesong.features.spans import even_edges, span_means
from samesong.research.baselines import snf
from samesong.research.baselines.block_views import BEATS, FRAME, Blocks, cut, distances
from samesong.research.baselines.oti import transposition
from samesong.research.baselines.pairwise import Inputs, Pairwise, Reduced, View, check_count
from samesong.research.baselines.recurrence import recurrence, unpadded
from samesong.research.baselines.traces import MAX_BLOCKS, SMITH_WATERMAN, trace_path, trace_score

KAPPA = 0.1
ROUNDS = 3

_NEIGHBOURS = snf.NEIGHBOURS // 2  # in each of the two songs
_BLOCK_BYTES = 5200
_HELD_BYTES = 200 << 20  # of songs as blocks, in one thread

Merge = Literal["none", "mean", "snf"]


class _Song(NamedTuple):
    blocks: Blocks
    own: list[np.ndarray]  # for SNF: each view's affinities within the song


class BlockMethod(Pairwise):
    tile = 64

    def __init__(self, merge: Merge) -> None:
        self._merge, self.journal = merge, f"blocks-{merge}"
        self.tries = 1 if merge == "none" else 2

    def reduce(self, inputs: Inputs) -> Reduced:
        assert inputs.mfcc
        mfcc = _pooled(inputs.mfcc)
        chroma = _pooled(inputs.chroma) if inputs.chroma and self._merge != "none" else mfcc[:, :0]
        beats = inputs.beat_times(Frames(min(mfcc, chroma, key=len), 1 / FRAME))
        check_count(len(beats), BEATS + 1, MAX_BLOCKS, "beats")
        # Halves spare the memory of a large collection. Each block is centred and scaled later anyway.
        mfcc -= mfcc.mean(axis=0)
        return beats, mfcc.astype(np.float16), (chroma / chroma.max(initial=1e-30)).astype(np.float16)

    def measure(self, rows: Sequence[Reduced], columns: Sequence[Reduced], wanted: np.ndarray) -> np.ndarray:
        found = self._scores(rows, columns, wanted)
        if self.tries > 1:
            ours, theirs = ([_on_grid(one) for one in side] for side in (rows, columns))
            tracked = [
                [not np.array_equal(a[0], b[0]) for a, b in zip(*side, strict=True)]
                for side in ((rows, ours), (columns, theirs))
            ]
            found = np.maximum(found, self._scores(ours, theirs, wanted & np.logical_or.outer(*tracked)))
        return found[None]

    def view(self, query: Reduced, match: Reduced) -> View | None:
        if self.tries > 1:
            pairs, one = [(query, match), (_on_grid(query), _on_grid(match))], np.ones((1, 1), bool)
            query, match = max(pairs, key=lambda pair: self._scores(pair[:1], pair[1:], one).item())
        ours, theirs = self._song(query), self._song(match)
        if not (ours and theirs):
            return None
        matches, a, b = self._recurrence(ours, theirs), ours.blocks, theirs.blocks
        shift = None if self._merge == "none" else transposition(a.profile, b.profile)
        cells = unpadded(matches, len(a.spans), len(b.spans))
        return View(cells, trace_path(matches, SMITH_WATERMAN), a.spans, b.spans, shift)

    def _scores(self, rows: Sequence[Reduced], columns: Sequence[Reduced], wanted: np.ndarray) -> np.ndarray:
        found = np.zeros(wanted.shape, np.float32)
        needed = np.flatnonzero(wanted.any(axis=1))
        beats = np.array([len(rows[i][0]) for i in needed.tolist()])
        groups = np.cumsum(beats * (_BLOCK_BYTES + 12 * beats * (self._merge == "snf"))) // _HELD_BYTES
        for group in np.split(needed, np.flatnonzero(np.diff(groups)) + 1):
            ours = {i: self._song(rows[i]) for i in group.tolist()}
            for j in np.flatnonzero(wanted[group].any(axis=0)).tolist():
                theirs = self._song(columns[j])
                for i, song in ours.items():
                    if wanted[i, j] and song and theirs:
                        found[i, j] = trace_score(self._recurrence(song, theirs), SMITH_WATERMAN)
            del ours
        return found

    def _song(self, track: Reduced) -> _Song | None:
        if (blocks := cut(*track)) is None:
            return None
        within = distances(blocks, blocks) if self._merge == "snf" else []
        return _Song(blocks, [snf.affinity(np.maximum(one, one.T), _NEIGHBOURS) for one in within])

    def _recurrence(self, a: _Song, b: _Song) -> np.ndarray:
        between = distances(a.blocks, b.blocks)
        if self._merge == "none":
            (one,) = between
            one += one.mean() / 16 + 1e-9  # the order stays, and the reciprocals stay within range
            closeness = np.reciprocal(one, out=one)
        else:
            kernels = [snf.cross_affinity(one, _NEIGHBOURS) for one in between]
            closeness = reduce(iadd, kernels) if self._merge == "mean" else _fused(a, b, kernels)
        return np.asarray(recurrence(closeness, KAPPA))


def _on_grid(track: Reduced) -> Reduced:
    """The track with the fixed grid for its beats, unless it is too short for a block of that."""
    _, mfcc, chroma = track
    grid = Inputs(None).beat_times(Frames(min(mfcc, chroma, key=len), 1 / FRAME))
    return (grid[:MAX_BLOCKS], mfcc, chroma) if len(grid) > BEATS else track


def _pooled(frames: Frames) -> np.ndarray:
    return span_means(frames.values, even_edges(len(frames.values), frames.rate, FRAME))


def _fused(a: _Song, b: _Song, kernels: list[np.ndarray]) -> np.ndarray:
    """The part of the fused joint matrix that lies between the songs, both ways."""
    n, both = len(kernels[0]), sum(kernels[0].shape)
    views = snf.make_views(len(kernels), both)
    for view, ours, theirs, between in zip(views[:, :both, :both], a.own, b.own, kernels, strict=True):
        view[:n, :n], view[n:, n:], view[:n, n:], view[n:, :n] = ours, theirs, between, transposed(between)
    fused = snf.fuse_views(views, both, ROUNDS)
    return np.asarray(fused[:n, n:] + transposed(fused[n:, :n].copy()))


ssm, early_fusion, early_fusion_snf = BlockMethod("none"), BlockMethod("mean"), BlockMethod("snf")
