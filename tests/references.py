"""The published methods in plain NumPy: the oracles of the tests, and the peers of the benchmarks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import pdist


def unit(values):
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


def oti(a, b):
    ours, theirs = a.sum(axis=0), b.sum(axis=0)
    return np.argmax([ours @ np.roll(theirs, shift) for shift in range(12)])


def squared(x, y):
    return np.maximum((x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * x @ y.T, 0)


def stacked(a, b, frames):
    """The squared distances between every two stacks of frames, after OTI."""
    both = (a, np.roll(b, oti(a, b), axis=1))
    return squared(*(sliding_window_view(one, frames, axis=0).reshape(-1, 12 * frames) for one in both))


def nearest(distances, kappa):
    rows, columns = (distances <= np.quantile(distances, kappa, axis=axis, keepdims=True) for axis in (1, 0))
    return rows & columns


def chroma_recurrence(a, b):
    return nearest(stacked(a, b, 9), 0.095)


def _trace(matches, row):
    """`row(q, r)` gives a row of Q, where q(down, across) and r(down, across) look back from it."""
    r = np.pad(matches * 1.0, ((3, 0), (3, 0)))
    q, width = np.zeros_like(r), r.shape[1]
    for i in range(3, len(r)):
        back = (lambda up, left, table=table, i=i: table[i - up, 3 - left : width - left] for table in (q, r))
        q[i, 3:] = np.maximum(row(*back), 0)
    return q.max()


def qmax(matches):
    return _trace(matches, lambda q, r: np.max([q(1, 1), q(2, 1), q(1, 2)], axis=0) + 1.5 * r(0, 0) - 0.5)


def dmax(matches):
    def row(q, r):
        long = [
            q(2, 1) + r(1, 0),
            q(1, 2) + r(0, 1),
            q(3, 1) + r(2, 0) + r(1, 0),
            q(1, 3) + r(0, 2) + r(0, 1),
        ]
        return np.max([q(1, 1), *long], axis=0) + 1.5 * r(0, 0) - 0.5

    return _trace(matches, row)


def smith_waterman(matches):
    def row(q, r):
        steps = ((1, 1), (2, 1), (1, 2))
        return np.max([q(*s) + np.where(r(0, 0), 1, -1 - np.where(r(*s), 0.5, 0.7)) for s in steps], axis=0)

    return _trace(matches, row)


def simple(a, b):
    """The distances with `a` as the query, and with `b`."""
    distances = stacked(a, b, 10)
    return np.median(distances.min(axis=1)), np.median(distances.min(axis=0))


def ftm2d(beat_chroma):
    raised = unit(beat_chroma**1.96) * np.linalg.norm(beat_chroma, axis=1, keepdims=True)
    windows = [np.abs(np.fft.fft2(raised[at : at + 75].T)).ravel() for at in range(len(raised) - 74)]
    return unit(np.median(np.log(1 + 5 * unit(np.array(windows))), axis=0))


def kernel(distances, row_radii, column_radii):
    scale = (row_radii[:, None] + column_radii + distances) / 3
    return np.exp(-(distances**2) / (2 * (scale / 2) ** 2))


def affinity(distances, k):
    radii = np.sort(distances)[:, 1 : k + 1].mean(axis=1)
    return kernel(distances, radii, radii)


def cross_affinity(distances, k):
    return kernel(distances, np.sort(distances)[:, :k].mean(axis=1), np.sort(distances.T)[:, :k].mean(axis=1))


def fuse(affinities, rounds, k):
    dense = [w / w.sum(axis=1, keepdims=True) for w in affinities]
    near = [w * (w >= np.sort(w)[:, -min(k, len(w)), None]) for w in affinities]
    near = [s / s.sum(axis=1, keepdims=True) for s in near]
    for _ in range(rounds):
        others = [np.mean(dense[:view] + dense[view + 1 :], axis=0) for view in range(len(dense))]
        dense = [s @ p @ s.T + np.eye(len(p), dtype=p.dtype) for s, p in zip(near, others, strict=True)]
    return np.mean(dense, axis=0)


def blocks(beat_frames, mfcc, chroma):
    """Each block's self-similarity, MFCC and chroma, and the song's chroma. The beats are in frames."""

    def resampled(values, count):
        running = np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0, dtype=float)])
        edges = np.linspace(beat_frames[:-20], beat_frames[20:], count + 1, axis=1)
        return np.diff(
            np.dstack([np.interp(edges, np.arange(len(running)), one) for one in running.T]), axis=1
        )

    timbre = resampled(mfcc, 50)
    timbre = unit(timbre - timbre.mean(axis=1, keepdims=True))
    views = (np.array([pdist(one) for one in timbre]), timbre.reshape(-1, 650), unit(resampled(chroma, 40)))
    return (*(np.float32(view) for view in views), np.float32(chroma))


def block_distances(a, b):
    ours, theirs = (unit(one.reshape(-1, 480)) for one in (a[2], np.roll(b[2], oti(a[3], b[3]), axis=2)))
    return [np.sqrt(squared(a[0], b[0])), np.sqrt(squared(a[1], b[1])), np.abs(1 - ours @ theirs.T)]


def ssm(a, b):
    return smith_waterman(nearest(squared(a[0], b[0]), 0.1))


def early_fusion(a, b):
    return smith_waterman(nearest(-sum(cross_affinity(one, 10) for one in block_distances(a, b)), 0.1))


def own_affinities(song):
    return [affinity(one, 10) for one in block_distances(song, song)]


def early_fusion_snf(a, b, ours, theirs):
    between = [cross_affinity(one, 10) for one in block_distances(a, b)]
    fused = fuse([np.block([[x, w], [w.T, y]]) for x, w, y in zip(ours, between, theirs, strict=True)], 3, 20)
    n = len(a[0])
    return smith_waterman(nearest(-(fused[:n, n:] + fused[n:, :n].T), 0.1))
