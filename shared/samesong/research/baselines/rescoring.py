"""The methods that rescore a whole collection from its (tracks, tracks) score matrices. No label is read."""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from samesong.research.baselines import snf

ROUNDS = 20
NEAREST = 3
MARGIN = 0.5  # standard deviations, either side of the threshold

_ROWS = 256  # at once, so that no step needs a second matrix


def late_fusion(methods: Sequence[Callable[[], np.ndarray]], n: int) -> np.ndarray:
    """SNF of several methods' distances (Chen et al., 2018). Each is asked for its scores in turn."""
    views = snf.make_views(len(methods), n)
    for view, scores in zip(views, methods, strict=True):
        view[:n, :n] = snf.affinity(_distances(scores()))
    return snf.fuse_views(views, n, ROUNDS)


def _distances(scores: np.ndarray) -> np.ndarray:
    """In place: one over the score, as the mean of both directions. A score of 0 counts as the least."""
    lowest = scores.min(where=scores > 0, initial=np.inf)
    np.reciprocal(np.maximum(scores, min(lowest, 1), out=scores), out=scores)
    for top in range(0, len(scores), _ROWS):
        rows = slice(top, top + _ROWS)
        mean = (scores[rows, top:] + scores[top:, rows].T) / 2
        scores[rows, top:], scores[top:, rows] = mean, mean.T
    np.fill_diagonal(scores, 0)
    return scores


def communities(scores: np.ndarray) -> np.ndarray:
    """Each track's group, in the graph of the pairs that stand out (Serrà et al., 2009).

    A pair's strength is the log of its two scores' product, in standard deviations from the usual. One track
    in ten would reach the threshold by chance. Each track has an edge to those of its NEAREST that come
    within MARGIN of it. An edge that is not MARGIN above it must be part of a triangle.
    """
    n, k = len(scores), min(NEAREST, len(scores) - 1)
    nearest, strengths, usual = [], [], []
    for top in range(0, n, _ROWS):
        logs = np.log(scores[top : top + _ROWS] * scores[:, top : top + _ROWS].T + 1e-12)
        np.fill_diagonal(logs[:, top:], -np.inf)
        nearest.append(np.argpartition(-logs, k - 1, axis=1)[:, :k].copy())
        strengths.append(np.take_along_axis(logs, nearest[-1], axis=1))
        some = logs[:, :: 1 + n // 1000]
        usual.append(some[some > -20])
    if not (values := np.concatenate(usual)).size:
        return np.arange(n)
    centre = np.median(values)
    z = (np.concatenate(strengths) - centre) / (1.4826 * np.median(np.abs(values - centre)) + 1e-9)
    threshold = NormalDist().inv_cdf(1 - 0.1 / n)

    def graph(least: float) -> sparse.csr_array:
        rows, ranks = np.nonzero(z >= least)
        edges = sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(nearest)[rows, ranks])), (n, n))
        return edges + edges.T

    near = graph(threshold - MARGIN)
    return np.asarray(connected_components(graph(threshold + MARGIN) + near.multiply(near @ near))[1])


def qmax_star(scores: np.ndarray) -> np.ndarray:
    """The scores, in place, with every pair within a community lifted above every other."""
    groups, lift = communities(scores), scores.max()
    for top in range(0, len(scores), _ROWS):
        scores[top : top + _ROWS] += lift * (groups[top : top + _ROWS, None] == groups)
    return scores
